// Builds the options schema, the single source of flags, TOML keys, help and validation.
#include "adagrow/options.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>

#include "options/option_schema.h"
#include "options/option_sections.h"
#include "options/option_table.h"
#include "support/parse_enum.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace option_table {
namespace {

[[noreturn]] void ThrowInvalidNumber(const std::string& text, bool is_integer, Range range) {
  std::string bounds = fmt::format(" from {} to {}", range.min_value, range.max_value);
  if (range.max_value == Range{}.max_value) {
    bounds =
        range.min_value == -range.max_value ? "" : fmt::format(" of {} or more", range.min_value);
  }
  ThrowInputError("{} is not {}{}", Quote(text), is_integer ? "an integer" : "a number", bounds);
}

}  // namespace

const std::string& GetSingleValue(const OptionValues& values) {
  if (values.size() != 1) ThrowInputError("expected one value; got a list of {}", values.size());
  return values.front();
}

bool ParseBoolValue(const std::string& text) {
  if (text != "true" && text != "false")
    ThrowInputError("{} is neither true nor false", Quote(text));
  return text == "true";
}

char ParseSeparator(const std::string& text) {
  if (text == "tab" || text == "\\t") return '\t';
  if (text.size() != 1 || text.find_first_of("\"\r\n") == 0) {
    ThrowInputError(
        "{} is not a valid separator; expected tab, or one character other than a double quote or "
        "a line break",
        Quote(text));
  }
  return text[0];
}

[[gnu::noinline]] size_t ParseEnumIndex(const std::string& text,
                                        std::span<const std::string_view> names) {
  const auto match = std::ranges::find(names, FoldCase(text));
  if (match == names.end()) ThrowUnknownEnumName(text, names);
  return static_cast<size_t>(match - names.begin());
}

template <class Number>
[[gnu::noinline]] Number ParseNumberInRange(const std::string& text, Range range) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  const auto number = static_cast<double>(value);
  if (error == std::errc{} && end == text.data() + text.size() && number >= range.min_value &&
      number <= range.max_value) {
    return value;
  }
  ThrowInvalidNumber(text, std::is_integral_v<Number>, range);
}

template int64_t ParseNumberInRange(const std::string& text, Range range);
template uint64_t ParseNumberInRange(const std::string& text, Range range);
template double ParseNumberInRange(const std::string& text, Range range);

[[gnu::noinline]] void AppendText(std::string_view text, OptionValues& values) {
  values.emplace_back(text);
}

template <class Scalar>
[[gnu::noinline]] void AppendScalar(Scalar value, OptionValues& values) {
  AppendText(fmt::format("{}", value), values);
}

template void AppendScalar(bool value, OptionValues& values);
template void AppendScalar(char value, OptionValues& values);
template void AppendScalar(int64_t value, OptionValues& values);
template void AppendScalar(uint64_t value, OptionValues& values);
template void AppendScalar(double value, OptionValues& values);

void AddOptions(std::vector<OptionSpec>& schema, std::string_view topic,
                std::span<const OptionDefinition> definitions, const RepeatedSection* section) {
  TrainOptions defaults;  // An accessor needs an object to report its field's type.
  if (section != nullptr) section->resize(defaults, 1);
  for (const OptionDefinition& definition : definitions) {
    const FieldType& type = *definition.get_field(defaults, 0).type;
    OptionSpec& spec = schema.emplace_back();
    spec.key = definition.key;
    spec.placeholder = definition.placeholder;
    spec.help = definition.help;
    spec.choices = type.enum_names;
    if (!spec.choices.empty()) {
      spec.help +=
          fmt::format(". {} of: {}", type.is_list ? "Any" : "One", fmt::join(spec.choices, ", "));
    }
    spec.topic = topic;
    spec.is_common = definition.is_common;
    spec.role = definition.role;
    if (type.is_list) spec.shape = OptionSpec::Shape::kList;
    if (type.is_bool && spec.placeholder.empty()) spec.shape = OptionSpec::Shape::kFlag;
    spec.definition = &definition;
    spec.section = section;
  }
}

}  // namespace option_table

size_t OptionSpec::GetEntryCount(const TrainOptions& options) const {
  return section != nullptr ? section->get_size(options) : 1;
}

std::string OptionSpec::GetFlag() const {
  if (section != nullptr) return "";
  // The flags of these sections keep the section name, since their keys alone are ambiguous.
  const auto prefixes = {"patience.", "evaluator.", "report_materializer.", "warm_start."};
  const bool keeps_prefix =
      std::ranges::any_of(prefixes, [&](auto prefix) { return key.starts_with(prefix); });
  std::string name = keeps_prefix ? key : key.substr(key.rfind('.') + 1);
  std::ranges::replace(name, '.', '-');
  std::ranges::replace(name, '_', '-');
  return "--" + name;
}

std::string OptionSpec::GetDisplayName(size_t entry) const {
  if (section == nullptr) return GetFlag();
  const size_t dot = key.find('.');
  return fmt::format("{} of [[{}]] {}", key.substr(dot + 1), key.substr(0, dot), entry + 1);
}

std::vector<std::string> OptionSpec::GetValues(const TrainOptions& options, size_t entry) const {
  std::vector<std::string> values;
  if (entry >= GetEntryCount(options)) return values;
  // The accessor only computes an address, and `format` only reads through it.
  const auto field = definition->get_field(const_cast<TrainOptions&>(options), entry);
  field.type->format(field.address, values);
  return values;
}

void OptionSpec::SetValues(TrainOptions& options, std::vector<std::string> values,
                           std::string_view origin, size_t entry) const try {
  if (definition->preprocess != nullptr) definition->preprocess(values);
  if (section != nullptr && entry >= GetEntryCount(options)) section->resize(options, entry + 1);
  const auto field = definition->get_field(options, entry);
  field.type->parse(values, definition->range, field.address);
} catch (const InputError& error) {
  ThrowInputError("{}: {}", origin, error.what());
}

std::span<const OptionSpec> GetOptionSchema() {
  static const std::vector<OptionSpec> schema = [] {
    std::vector<OptionSpec> specs;
    option_table::AddHeadOptions(specs);
    option_table::AddGeneralOptions(specs);
    option_table::AddValidationOptions(specs);
    option_table::AddStreamOptions(specs);
    option_table::AddAdanetOptions(specs);
    option_table::AddRuntimeOptions(specs);
    return specs;
  }();
  return schema;
}

void ValidateTrainOptions(const TrainOptions& options) {
  TrainOptions copy;
  for (const OptionSpec& spec : GetOptionSchema()) {
    for (size_t entry = 0; entry < spec.GetEntryCount(options); ++entry) {
      auto values = spec.GetValues(options, entry);
      if (!values.empty())
        spec.SetValues(copy, std::move(values), spec.GetDisplayName(entry), entry);
    }
  }
  ValidateLabelOptions(options);
  if (options.steps && options.max_steps)
    ThrowInputError("--steps conflicts with --max-steps; set only one (got {} and {})",
                    *options.steps, *options.max_steps);
}

}  // namespace adagrow
