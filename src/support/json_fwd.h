// Declares Json without the library's definitions, which are slow to compile.
#pragma once

#include <nlohmann/json_fwd.hpp>

namespace adagrow {

using Json = nlohmann::ordered_json;

}  // namespace adagrow
