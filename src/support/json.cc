#include "support/json.h"

namespace adagrow {

Json ParseJson(std::string_view text) { return Json::parse(text); }

std::string FormatCompactJson(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string FormatIndentedJson(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace adagrow
