// The options schema, which defines each option's TOML key, flag, help text and valid values.
#pragma once

#include <span>
#include <string_view>

#include "adagrow/options.h"

namespace adagrow {

namespace option_table {
struct OptionDefinition;
struct RepeatedSection;
}  // namespace option_table

/// Describes one option, and reads or writes its field in a TrainOptions.
struct OptionSpec {
  enum class Role : uint8_t {
    kReading,  ///< Controls file parsing, for every command.
    kModel,    ///< Affects the model, so a run resumes only with the same value.
    kRun,      ///< A budget or runtime setting, which may change when a run resumes.
  };
  enum class Shape : uint8_t { kValue, kList, kFlag };

  std::string key;          ///< The TOML key, such as "network.batch_size".
  std::string placeholder;  ///< The value's name in the help, such as "N".
  std::string help;  ///< Includes the default and, for an enum option, the list of `choices`.
  std::span<const std::string_view> choices;  ///< The valid values of an enum option, else empty.
  std::string topic;  ///< The heading under which the help lists the option, such as "Validation".
  bool is_common = false;  ///< True if `train --help` lists it; `--help-all` lists the others too.
  Role role = Role::kModel;
  Shape shape = Shape::kValue;
  const option_table::OptionDefinition* definition = nullptr;
  /// Null unless the key belongs to a repeated section such as `[[head]]`.
  const option_table::RepeatedSection* section = nullptr;

  /// Returns the number of entries in the key's repeated section, or 1 for any other key.
  [[nodiscard]] size_t GetEntryCount(const TrainOptions& options) const;
  /// Returns the flag, such as "--batch-size", or "" for a key of a repeated section.
  [[nodiscard]] std::string GetFlag() const;
  /// Returns the name for messages: the flag, or a phrase such as "name of [[head]] 2".
  [[nodiscard]] std::string GetDisplayName(size_t entry) const;
  /// Returns the option's value as the strings that SetValues accepts; none if it is unset.
  [[nodiscard]] std::vector<std::string> GetValues(const TrainOptions& options, size_t entry) const;
  /// Parses `values` into `options`, and extends a repeated section to include `entry`. Throws an
  /// InputError whose message starts with `origin` if a value is invalid.
  void SetValues(TrainOptions& options, std::vector<std::string> values, std::string_view origin,
                 size_t entry = 0) const;
};

[[nodiscard]] std::span<const OptionSpec> GetOptionSchema();

/// Throws an InputError that names the first option with an invalid value.
void ValidateTrainOptions(const TrainOptions& options);

}  // namespace adagrow
