// Reads options from a TOML file.

// Only the parser is needed, and toml++ is header-only, so its formatters would cost compile time.
#define TOML_ENABLE_FORMATTERS 0
#include <toml++/toml.h>

#include <algorithm>

#include "adagrow/options.h"
#include "options/option_schema.h"
#include "support/files.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

std::string FormatTomlValue(const toml::node& node, const std::string& origin) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* integer = node.as_integer()) return std::to_string(integer->get());
  if (const auto* number = node.as_floating_point()) return fmt::format("{}", number->get());
  if (const auto* boolean = node.as_boolean()) return boolean->get() ? "true" : "false";
  const char* type_name = node.is_table() ? "a table" : "a date or time";
  if (node.is_array()) type_name = "a nested array";
  ThrowInputError("{}: the value is {}; expected a string, a number, true or false", origin,
                  type_name);
}

[[noreturn]] void ThrowUnknownKey(const std::string& key, const std::string& location) {
  std::vector<std::string> keys;
  for (const OptionSpec& spec : GetOptionSchema()) keys.push_back(spec.key);
  std::string hint = FormatSuggestion(key, keys);
  const auto get_last_component = [](const std::string& dotted_key) {
    return dotted_key.substr(dotted_key.rfind('.') + 1);
  };
  if (const auto same_name = std::ranges::find(keys, get_last_component(key), get_last_component);
      same_name != keys.end()) {
    hint = fmt::format("; did you mean {}?", Quote(*same_name));
  }
  ThrowInputError("{}: unknown option {}{}", location, Quote(key),
                  hint.empty() ? "; see adagrow train --help-all" : hint);
}

/// Sets the options of `table`, whose keys start with `prefix`. `entry` is the table's index in its
/// repeated section, or 0.
void ApplyTomlTable(const toml::table& table, const std::string& prefix, const std::string& file,
                    size_t entry, TrainOptions& options) {
  for (const auto& [name, node] : table) {
    const std::string key = prefix + std::string(name.str());
    if (const auto* section = node.as_table()) {
      ApplyTomlTable(*section, key + ".", file, entry, options);
      continue;
    }
    if (node.is_array_of_tables()) {
      for (size_t i = 0; const toml::node& section : *node.as_array()) {
        if (section.as_table()->empty()) {
          ThrowInputError(
              "{}, line {}: [[{}]] is empty; set at least one key, or remove the section", file,
              section.source().begin.line, MakePrintable(key));
        }
        ApplyTomlTable(*section.as_table(), key + ".", file, i++, options);
      }
      continue;
    }
    const std::string location = fmt::format("{}, line {}", file, node.source().begin.line);
    const auto spec = std::ranges::find(GetOptionSchema(), key, &OptionSpec::key);
    if (spec == GetOptionSchema().end()) ThrowUnknownKey(key, location);
    const std::string origin = fmt::format("{}, {}", location, key);
    if (entry > 0 && spec->section == nullptr)
      ThrowInputError("{}: the section of this key cannot be repeated", origin);
    std::vector<std::string> values;
    if (const auto* array = node.as_array()) {
      for (const toml::node& item : *array) values.push_back(FormatTomlValue(item, origin));
    } else {
      values.push_back(FormatTomlValue(node, origin));
    }
    spec->SetValues(options, std::move(values), origin, entry);
  }
}

}  // namespace

void ReadConfig(const std::filesystem::path& path, TrainOptions& options) {
  const std::string file = MakePrintable(path.string());
  const std::string text = ReadFile(path);
  try {
    ApplyTomlTable(toml::parse(text), "", file, 0, options);
  } catch (const toml::parse_error& error) {
    ThrowInputError("{}, line {} is not valid TOML: {}", file, error.source().begin.line,
                    MakePrintable(error.description()));
  }
}

}  // namespace adagrow
