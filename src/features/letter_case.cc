#include "features/letter_case.h"

#include <absl/strings/ascii.h>
#include <unicode/bytestream.h>
#include <unicode/normalizer2.h>

#include <algorithm>

#include "table/number_parser.h"

namespace adagrow {
namespace {

std::string NormalizeComposition(std::string_view text) {
  std::string normalized;
  icu::StringByteSink<std::string> sink(&normalized);
  UErrorCode status = U_ZERO_ERROR;
  icu::Normalizer2::getNFKCInstance(status)->normalizeUTF8(0, text, sink, nullptr, status);
  return normalized;
}

}  // namespace

bool HasRegularCase(std::string_view text) {
  bool has_lower = false;
  bool has_inner_upper = false;
  for (size_t word_length = 0; const unsigned char c : text) {
    word_length = absl::ascii_isalnum(c) || c > 0x7f ? word_length + 1 : 0;
    has_lower = word_length > 0 && (has_lower || absl::ascii_islower(c));
    has_inner_upper = word_length > 1 && (has_inner_upper || absl::ascii_isupper(c));
    if (has_lower && has_inner_upper) return false;
  }
  return true;
}

bool IsMixedCaseCode(std::string_view text) {
  constexpr size_t kMinWordLength = 4;
  bool has_digit = false;
  for (size_t lower_count = 0; const unsigned char c : text) {
    has_digit = has_digit || absl::ascii_isdigit(c);
    lower_count = absl::ascii_islower(c) ? lower_count + 1 : 0;
    if (lower_count == kMinWordLength) return false;
  }
  return has_digit && !HasRegularCase(text);
}

CaseMatching InferCaseMatching(std::span<const std::string> values) {
  return std::ranges::count_if(values, IsMixedCaseCode) * 4 > std::ssize(values)
             ? CaseMatching::kNone
             : CaseMatching::kWords;
}

bool AreSameValue(std::string_view a, std::string_view b, CaseMatching matching) {
  if (matching == CaseMatching::kAll || IsMissingToken(a) || ParseBoolean(a)) return true;
  const bool are_spellings =
      (HasRegularCase(a) || HasRegularCase(b)) && !IsMixedCaseCode(a) && !IsMixedCaseCode(b);
  return (matching == CaseMatching::kWords && are_spellings) ||
         NormalizeComposition(a) == NormalizeComposition(b);
}

}  // namespace adagrow
