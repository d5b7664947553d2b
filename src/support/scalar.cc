#include "adagrow/scalar.h"

#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

template <class T>
const T* FindScalar(const Scalars& scalars, const std::string& name) {
  const auto found = scalars.find(name);
  return found == scalars.end() ? nullptr : std::get_if<T>(&found->second);
}

/// `expected` describes the required type, such as "a number".
[[noreturn]] void ThrowScalarMismatch(const Scalars& scalars, const std::string& name,
                                      std::string_view expected) {
  const auto found = scalars.find(name);
  if (found == scalars.end())
    ThrowInputError("key {} is missing; expected {}", Quote(name), expected);
  const auto* text = std::get_if<std::string>(&found->second);
  const auto format_value = [](const auto& value) { return fmt::format("{}", value); };
  ThrowInputError("key {} has the value {}; expected {}", Quote(name),
                  text != nullptr ? Quote(*text) : std::visit(format_value, found->second),
                  expected);
}

}  // namespace

double NumberAt(const Scalars& scalars, const std::string& name) {
  if (const auto* number = FindScalar<double>(scalars, name)) return *number;
  if (const auto* integer = FindScalar<int64_t>(scalars, name))
    return static_cast<double>(*integer);
  if (const auto* boolean = FindScalar<bool>(scalars, name)) return *boolean ? 1 : 0;
  ThrowScalarMismatch(scalars, name, "a number");
}

size_t CountAt(const Scalars& scalars, const std::string& name) {
  const auto* integer = FindScalar<int64_t>(scalars, name);
  if (integer == nullptr || *integer < 0)
    ThrowScalarMismatch(scalars, name, "a non-negative integer");
  return static_cast<size_t>(*integer);
}

const std::string& TextAt(const Scalars& scalars, const std::string& name) {
  const auto* text = FindScalar<std::string>(scalars, name);
  if (text == nullptr) ThrowScalarMismatch(scalars, name, "a string");
  return *text;
}

}  // namespace adagrow
