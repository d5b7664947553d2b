#include "support/parse_enum.h"

#include <fmt/ranges.h>

#include <vector>

namespace adagrow {

void ThrowUnknownEnumName(std::string_view text, std::span<const std::string_view> names) {
  ThrowInputError("{} is not one of {}{}", Quote(text), fmt::join(names, ", "),
                  FormatSuggestion(text, std::vector<std::string>(names.begin(), names.end())));
}

}  // namespace adagrow
