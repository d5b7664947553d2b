#include "table/number_parser.h"

#include <absl/strings/numbers.h>

#include <algorithm>
#include <array>
#include <span>
#include <string>

#include "support/text.h"

namespace adagrow {
namespace {

using TokenSpan = std::span<const std::string_view>;

constexpr auto kMissingTokens = std::to_array<std::string_view>(
    {"na", "n/a", "n.a.", "#n/a", "<na>", "nan", "-nan", "nat", "null", "none", "\\n", "?", "-",
     "--", ".", "\u2013", "\u2014",
     // Excel error values.
     "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!"});
constexpr auto kTrueTokens =
    std::to_array<std::string_view>({"true", "t", "yes", "y", "1", "1.0", "1,0"});
constexpr auto kFalseTokens =
    std::to_array<std::string_view>({"false", "f", "no", "n", "0", "0.0", "0,0"});
constexpr auto kNumberSymbols =
    std::to_array<std::string_view>({"$", "\u20ac", "\u00a3", "\u00a5", "\u20b9", "%"});
constexpr auto kMinusSigns = std::to_array<std::string_view>({"-", "\u2212"});
constexpr auto kThousandsSeparators =
    std::to_array<std::string_view>({",", ".", " ", "'", "\u00a0", "\u202f", "\u2019"});
constexpr size_t kMaxNumberLength = 64;

bool MatchesAnyToken(std::string_view cell, TokenSpan lower_case_tokens) {
  return std::ranges::any_of(lower_case_tokens, [&](std::string_view token) {
    return std::ranges::equal(cell, token, {}, ToLowerAscii);
  });
}

bool ConsumeAnyPrefix(std::string_view& text, TokenSpan tokens) {
  const auto token = std::ranges::find_if(tokens, [&](auto candidate) {
    return text.starts_with(candidate.front()) && text.starts_with(candidate);
  });
  if (token != tokens.end()) text.remove_prefix(token->size());
  return token != tokens.end();
}

bool ConsumeAnySuffix(std::string_view& text, TokenSpan tokens) {
  const auto token = std::ranges::find_if(tokens, [&](auto candidate) {
    return text.ends_with(candidate.back()) && text.ends_with(candidate);
  });
  if (token != tokens.end()) text.remove_suffix(token->size());
  return token != tokens.end();
}

std::string_view ConsumeDigits(std::string_view& text) {
  const std::string_view digits = {
      text.begin(), std::ranges::find_if(text, [](char c) { return c < '0' || c > '9'; })};
  text.remove_prefix(digits.size());
  return digits;
}

std::optional<double> TryParsePlainNumber(std::string_view text) {
  const double value = ParsePlainNumber(text);
  return std::isnan(value) ? std::nullopt : std::optional(value);
}

/// Fast pre-filter that rejects most text. The only letters in a number are those of an exponent,
/// of "infinity", and of a country code before a dollar sign.
bool MayBeNumber(std::string_view cell) {
  for (const char c : cell) {
    const char lower = ToLowerAscii(c);
    if (lower >= 'a' && lower <= 'z' && lower != 'e' && lower != 'i' && lower != 'n' &&
        lower != 'f' && lower != 't' && lower != 'y')
      return cell.size() <= kMaxNumberLength && cell.contains('$');
  }
  return true;
}

/// Strips one currency or percent sign from either end. `$` may follow a country code: R$, US$.
bool StripNumberSymbol(std::string_view& text) {
  const size_t country_code_length = text.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ");
  if (country_code_length <= 3 && text[country_code_length] == '$')
    text.remove_prefix(country_code_length);
  const bool has_symbol =
      ConsumeAnyPrefix(text, kNumberSymbols) || ConsumeAnySuffix(text, kNumberSymbols);
  text = Trim(text);
  return has_symbol;
}

bool StripNegativeSign(std::string_view& text) {
  const bool has_parentheses = text.starts_with('(') && text.ends_with(')');
  if (has_parentheses) text = Trim(text.substr(1, text.size() - 2));
  return has_parentheses || ConsumeAnyPrefix(text, kMinusSigns) ||
         ConsumeAnySuffix(text, kMinusSigns);
}

/// Strips the sign and the symbol, in either order, and returns whether the number is negative.
bool StripSignAndSymbol(std::string_view& text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  const bool is_negative = StripNegativeSign(text);
  const bool has_symbol = StripNumberSymbol(text);
  if (has_symbol && (text == "-" || (is_negative && text.empty()))) {
    text = "0";  // Accounting notation for zero: $ -
    return false;
  }
  return is_negative || StripNegativeSign(text);
}

}  // namespace

bool IsMissingToken(std::string_view cell) {
  static constexpr auto kIsFirstByteOfToken = [] {
    std::array<bool, 256> is_first_byte{};
    for (const std::string_view token : kMissingTokens)
      is_first_byte[static_cast<uint8_t>(token[0])] = true;
    return is_first_byte;
  }();
  return cell.empty() || (kIsFirstByteOfToken[static_cast<uint8_t>(ToLowerAscii(cell[0]))] &&
                          MatchesAnyToken(cell, kMissingTokens));
}

double ParseOutOfRangeNumber(std::string_view cell) {
  double value = 0;
  return absl::SimpleAtod(cell, &value) ? value : NAN;
}

std::optional<double> ParseNumberWithMark(std::string_view cell, DecimalMark decimal_mark) {
  const char decimal_character = decimal_mark == DecimalMark::kPoint ? '.' : ',';
  if (!MayBeNumber(cell)) return {};
  if (decimal_character == '.') {
    if (const auto plain = TryParsePlainNumber(cell)) return plain;
  }
  if (cell.size() > kMaxNumberLength) return {};
  if (cell.contains("\xef\xbc")) {  // UTF-8 prefix of full-width digits and signs.
    if (const std::string folded = FoldCase(cell); folded != cell)
      return ParseNumberWithMark(folded, decimal_mark);
  }
  std::string normalized = StripSignAndSymbol(cell) ? "-" : "";
  const std::string_view leading_digits = ConsumeDigits(cell);
  normalized += leading_digits;
  // Thousands separators delimit groups of three digits; Indian grouping has inner groups of two.
  while (!cell.starts_with(decimal_character) && ConsumeAnyPrefix(cell, kThousandsSeparators)) {
    const std::string_view group = ConsumeDigits(cell);
    const bool is_indian_group =
        group.size() == 2 && decimal_character == '.' && cell.starts_with(',');
    if (leading_digits.empty() || leading_digits.size() > 3 || leading_digits[0] == '0' ||
        (group.size() != 3 && !is_indian_group))
      return {};
    normalized += group;
  }
  if (cell.starts_with(decimal_character)) {
    normalized += '.';
    cell.remove_prefix(1);
  }
  return TryParsePlainNumber(normalized.append(cell));
}

std::optional<double> ParseNumber(std::string_view cell, DecimalMark preferred_mark) {
  if (const auto number = ParseNumberWithMark(cell, preferred_mark)) return number;
  const bool prefers_point = preferred_mark == DecimalMark::kPoint;
  return ParseNumberWithMark(cell, prefers_point ? DecimalMark::kComma : DecimalMark::kPoint);
}

std::optional<NumberWithUnit> SplitNumberAndUnit(std::string_view cell) {
  constexpr size_t kMaxUnitLength = 12;
  if (cell.empty() || (cell[0] >= 'a' && cell[0] <= 'z')) return {};
  NumberWithUnit split;
  if (const size_t end = cell.find_first_not_of("0123456789+-.,' "); end > 0) {
    split = {.number = Trim(cell.substr(0, end)), .unit = cell.substr(std::min(end, cell.size()))};
  } else if (cell.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ") == 3 && cell[3] == ' ') {
    split = {.number = Trim(cell.substr(3)), .unit = cell.substr(0, 3)};
  }
  split.unit = Trim(split.unit);
  if (split.unit.empty() || split.unit.size() > kMaxUnitLength || split.number.ends_with('-') ||
      !ParseNumber(split.number, DecimalMark::kPoint)) {
    return {};
  }
  return split;
}

std::string GetNumberSymbol(std::string_view cell) {
  if (cell.contains("\xef\xbc") || cell.contains("\xef\xbf")) {  // Full-width signs.
    if (const std::string folded = FoldCase(cell); folded != cell) return GetNumberSymbol(folded);
  }
  for (const std::string_view symbol : kNumberSymbols) {
    const size_t position = cell.find(symbol);
    if (position == std::string::npos) continue;
    const std::string_view prefix = cell.substr(0, position);
    const std::string_view country_code =
        prefix.substr(prefix.find_last_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ") + 1);
    return std::string(country_code == "US" ? "" : country_code).append(symbol);
  }
  return "";
}

bool MayHaveNumberSymbol(std::string_view text) {
  return text.contains('\xef') || std::ranges::any_of(kNumberSymbols, [&](auto symbol) {
           return text.contains(symbol.front());
         });
}

std::vector<std::string_view> GetMissingAndBooleanTokens() {
  std::vector<std::string_view> tokens = {""};
  for (const TokenSpan token_list :
       {TokenSpan(kMissingTokens), TokenSpan(kTrueTokens), TokenSpan(kFalseTokens)})
    tokens.insert(tokens.end(), token_list.begin(), token_list.end());
  return tokens;
}

std::optional<bool> ParseBoolean(std::string_view cell) {
  if (MatchesAnyToken(cell, kTrueTokens)) return true;
  if (MatchesAnyToken(cell, kFalseTokens)) return false;
  return {};
}

}  // namespace adagrow
