// Reads and writes structs as JSON from one list of fields. Keys are explicit literals, so renaming
// a C++ field never changes the stored format:
//
//   void Serialize(const JsonArchive& archive, Point& point) {
//     archive.Field("x", point.x);
//     archive.Field("y", point.y);
//   }
#pragma once

#include <concepts>
#include <functional>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "adagrow/scalar.h"
#include "support/json_fwd.h"
#include "support/parse_enum.h"

namespace adagrow {

/// Parses JSON from an untrusted file. Throws a JSON exception if `text` is invalid, and an
/// InputError if it is nested so deeply that copying or printing it could overflow the stack.
[[nodiscard]] Json ParseStoredJson(std::string_view text);

/// One JSON value that is being read or written. Reading throws an InputError that names the
/// value's path if a key is missing, or a value has the wrong type or is out of range.
class JsonArchive {
 public:
  [[nodiscard]] static JsonArchive ForWriting(Json& json) { return {&json, &json}; }
  [[nodiscard]] static JsonArchive ForReading(const Json& json) { return {&json, nullptr}; }

  [[nodiscard]] bool is_reading() const { return output_ == nullptr; }

  /// JSON stores a non-finite number as null. The returned archive reads null as NaN, at any depth.
  [[nodiscard]] JsonArchive AllowNan() const {
    JsonArchive archive = *this;
    archive.allows_nan_ = true;
    return archive;
  }

  /// Returns the value of `key` in this object. This archive and `key` must outlive the result.
  [[nodiscard]] JsonArchive GetChild(std::string_view key) const;

  template <class T>
  void Field(std::string_view key, T& value) const {
    GetChild(key).Value(value);
  }
  /// A field whose key is written only if `should_write`, and may be absent when read.
  template <class T>
  void OptionalField(std::string_view key, T& value, bool should_write) const {
    if (is_reading() ? HasKey(key) : should_write) Field(key, value);
  }

  template <class T>
  [[nodiscard]] T Read() const {
    T value{};
    Value(value);
    return value;
  }
  template <class T>
  void Write(const T& value) const {
    Value(const_cast<T&>(value));  // A writing archive never modifies `value`.
  }

  void Value(bool& value) const;
  void Value(double& value) const;
  void Value(float& value) const;
  void Value(uint64_t& value) const;
  void Value(std::string& value) const;
  /// A non-finite double is stored as {"number": "inf"}, so that it is read back exactly.
  void Value(Scalar& value) const;

  /// A signed integer, or a char.
  template <std::integral Integer>
  void Value(Integer& value) const {
    using Stored = std::conditional_t<std::same_as<Integer, char>, int8_t, Integer>;
    if (!is_reading()) {
      WriteInteger(static_cast<Stored>(value));
      return;
    }
    value = static_cast<Integer>(
        ReadInteger(std::numeric_limits<Stored>::min(), std::numeric_limits<Stored>::max()));
  }

  /// An enumerator is stored by name.
  template <NamedEnum Enum>
  void Value(Enum& value) const {
    if (!is_reading()) {
      Write(std::string(GetEnumName(value)));
      return;
    }
    value = ParseEnum<Enum>(Read<std::string>());
  }

  /// An empty optional is stored as null.
  template <class T>
  void Value(std::optional<T>& value) const {
    if (is_reading()) value = IsNull() ? std::nullopt : std::optional(T{});
    if (value) Value(*value);
  }

  template <class T>
  void Value(std::vector<T>& values) const {
    const size_t size = BeginArray(values.size());
    if (is_reading()) values.resize(size);
    for (size_t index = 0; index < size; ++index) GetElement(index).Value(values[index]);
  }

  template <class T, class Compare>
  void Value(std::map<std::string, T, Compare>& values) const {
    for (std::string& key : BeginObject()) values.try_emplace(std::move(key));
    for (auto& [key, value] : values) Field(key, value);
  }

  /// Any other type needs an overload of Serialize.
  template <class T>
    requires std::is_class_v<T>
  void Value(T& value) const {
    Serialize(*this, value);
  }

  /// Throws an InputError with this value's path, `expected`, and the actual value.
  [[noreturn]] void ThrowInvalidValue(std::string_view expected) const;

 private:
  JsonArchive(const Json* input, Json* output) : input_(input), output_(output) {}

  [[nodiscard]] bool HasKey(std::string_view key) const;
  [[nodiscard]] bool IsNull() const;
  [[nodiscard]] int64_t ReadInteger(int64_t min, int64_t max) const;
  void WriteInteger(int64_t value) const;
  /// Writes an array of `written_size` nulls, or checks for an array. Returns the array's size.
  [[nodiscard]] size_t BeginArray(size_t written_size) const;
  /// Writes an empty object, or checks for an object. Returns the object's keys.
  [[nodiscard]] std::vector<std::string> BeginObject() const;
  [[nodiscard]] JsonArchive GetElement(size_t index) const;
  [[nodiscard]] std::string FormatPath() const;

  const Json* input_;
  Json* output_;  ///< Null when reading, and equal to `input_` when writing.
  bool allows_nan_ = false;
  const JsonArchive* parent_ = nullptr;
  std::string_view key_;         ///< Within a parent object.
  std::optional<size_t> index_;  ///< Within a parent array.
};

enum class JsonLayout : uint8_t { kCompact, kIndented };

/// Returns the text of the JSON value that `write` writes. Callers need not include support/json.h.
[[nodiscard]] std::string WriteJsonText(const std::function<void(const JsonArchive&)>& write,
                                        JsonLayout layout);

template <class T>
[[nodiscard]] std::string FormatAsJson(const T& value, JsonLayout layout) {
  return WriteJsonText([&](const JsonArchive& archive) { archive.Write(value); }, layout);
}

}  // namespace adagrow
