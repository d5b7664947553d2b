// Binds an option to a field of TrainOptions. To keep compile time low, the options are constant
// tables: parsing and formatting are instantiated per field type, and the only code per option is
// one captureless accessor.
#pragma once

#include <array>
#include <filesystem>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "adagrow/options.h"
#include "options/option_schema.h"

namespace adagrow::option_table {

using enum OptionSpec::Role;

/// An option's value as strings: one per list element, one for a scalar, none if unset.
using OptionValues = std::vector<std::string>;

/// The inclusive bounds of a numeric option.
struct Range {
  double min_value = 0;
  double max_value = std::numeric_limits<double>::max();
};

// Each of these throws an InputError if its input is invalid.
[[nodiscard]] const std::string& GetSingleValue(const OptionValues& values);
[[nodiscard]] bool ParseBoolValue(const std::string& text);
[[nodiscard]] char ParseSeparator(const std::string& text);
[[nodiscard]] size_t ParseEnumIndex(const std::string& text,
                                    std::span<const std::string_view> names);
/// Instantiated for int64_t, uint64_t and double.
template <class Number>
[[nodiscard]] Number ParseNumberInRange(const std::string& text, Range range);

// Defined out of line, so that the per-type functions below contain no string handling.
void AppendText(std::string_view text, OptionValues& values);
/// Instantiated for bool, char, int64_t, uint64_t and double.
template <class Scalar>
void AppendScalar(Scalar value, OptionValues& values);

template <NamedEnum Enum>
inline constexpr auto kEnumNames = GetEnumNames(Enum{});

template <class T>
inline constexpr bool kIsList = false;
template <class T>
inline constexpr bool kIsList<std::vector<T>> = true;

/// `Type` is the element type of an optional or a vector, and otherwise `Field` itself.
template <class Field>
struct ElementOf {
  using Type = Field;
};
template <class T>
struct ElementOf<std::optional<T>> {
  using Type = T;
};
template <class T>
struct ElementOf<std::vector<T>> {
  using Type = T;
};

template <class T>
T ParseElement(const std::string& text, Range range) {
  if constexpr (NamedEnum<T>) {
    return static_cast<T>(ParseEnumIndex(text, kEnumNames<T>));
  } else if constexpr (std::is_same_v<T, bool>) {
    return ParseBoolValue(text);
  } else if constexpr (std::is_same_v<T, char>) {
    return ParseSeparator(text);
  } else if constexpr (std::is_arithmetic_v<T>) {
    return ParseNumberInRange<T>(text, range);
  } else {
    return text;
  }
}

template <class T>
void AppendElement(const T& element, OptionValues& values) {
  if constexpr (NamedEnum<T>) {
    AppendText(GetEnumName(element), values);
  } else if constexpr (std::is_arithmetic_v<T>) {
    AppendScalar(element, values);
  } else if constexpr (std::is_same_v<T, std::filesystem::path>) {
    AppendText(element.native(), values);
  } else {
    AppendText(element, values);
  }
}

/// Assigns `values` to the `Field` at `address`, which stays unchanged if a value is invalid.
template <class Field>
void ParseField(const OptionValues& values, Range range, void* address) {
  using Element = ElementOf<Field>::Type;
  Field& field = *static_cast<Field*>(address);
  if constexpr (kIsList<Field>) {
    Field elements(values.size());
    for (size_t i = 0; i < values.size(); ++i)
      elements[i] = ParseElement<Element>(values[i], range);
    field.swap(elements);
  } else {
    field = ParseElement<Element>(GetSingleValue(values), range);
  }
}

/// Appends the value of the `Field` at `address` to `values`.
template <class Field>
void FormatField(const void* address, OptionValues& values) {
  const Field& field = *static_cast<const Field*>(address);
  if constexpr (kIsList<Field>) {
    for (const auto& element : field) AppendElement(element, values);
  } else if constexpr (requires { field.has_value(); }) {
    if (field) AppendElement(*field, values);
  } else {
    AppendElement(field, values);
  }
}

/// The operations and properties of one field type.
struct FieldType {
  void (*parse)(const OptionValues& values, Range range, void* address);
  void (*format)(const void* address, OptionValues& values);
  bool is_list;
  bool is_bool;
  std::span<const std::string_view> enum_names;  ///< Empty unless the elements are enumerators.
};

template <class Field>
inline constexpr FieldType kFieldType = [] {
  using Element = ElementOf<Field>::Type;
  FieldType type{ParseField<Field>, FormatField<Field>, kIsList<Field>,
                 std::is_same_v<Element, bool>};
  if constexpr (NamedEnum<Element>) type.enum_names = kEnumNames<Element>;
  return type;
}();

/// A type-erased reference to a field of TrainOptions.
struct FieldReference {
  template <class Field>
  explicit FieldReference(Field* field) : address(field), type(&kFieldType<Field>) {}

  void* address;
  const FieldType* type;
};

/// One row of an option table.
struct OptionDefinition {
  /// The TOML key, from which the flag and the Python keyword derive. Models store these names.
  std::string_view key;
  FieldReference (*get_field)(TrainOptions& options, size_t entry);  ///< See ADAGROW_FIELD.
  OptionSpec::Role role;
  /// The value's name in the help. A Boolean option without a placeholder is a switch.
  std::string_view placeholder;
  /// A self-contained phrase with the unit and the default. The reference page is generated from
  /// it.
  std::string_view help;
  Range range;
  /// If not null, normalizes or validates the values before they are parsed.
  void (*preprocess)(OptionValues& values) = nullptr;
  bool is_common = false;
};

/// Marks an option that most users need, so that `train --help` lists it.
consteval OptionDefinition MarkCommon(OptionDefinition definition) {
  definition.is_common = true;
  return definition;
}

/// A vector in TrainOptions with one entry per TOML section, such as `[[head]]`.
struct RepeatedSection {
  size_t (*get_size)(const TrainOptions& options);
  void (*resize)(TrainOptions& options, size_t size);
};

template <auto kMember>
inline constexpr RepeatedSection kRepeatedSection{
    [](const TrainOptions& options) { return (options.*kMember).size(); },
    [](TrainOptions& options, size_t size) { (options.*kMember).resize(size); }};

/// Appends an OptionSpec for each of `definitions`, which must have static storage duration.
void AddOptions(std::vector<OptionSpec>& schema, std::string_view topic,
                std::span<const OptionDefinition> definitions,
                const RepeatedSection* section = nullptr);

}  // namespace adagrow::option_table

/// The accessor for `path` in TrainOptions, such as `network.depth`. The path of a repeated
/// section's field indexes it by `entry`, as in `head[entry].name`.
#define ADAGROW_FIELD(path) \
  [](TrainOptions& options, [[maybe_unused]] size_t entry) { return FieldReference(&options.path); }
