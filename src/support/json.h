// JSON with the library's definitions. Headers include support/json_fwd.h instead. The parser and
// the printer are large templates, so they are compiled once, behind the functions below.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "support/json_fwd.h"

namespace adagrow {

/// Throws Json::parse_error if `text` is not JSON.
[[nodiscard]] Json ParseJson(std::string_view text);

/// Returns `json` without white space. Invalid UTF-8 is replaced by U+FFFD.
[[nodiscard]] std::string FormatCompactJson(const Json& json);

/// Returns `json` indented by `indent` spaces a level, with a final newline. Invalid UTF-8 is
/// replaced by U+FFFD.
[[nodiscard]] std::string FormatIndentedJson(const Json& json, int indent = 2);

}  // namespace adagrow
