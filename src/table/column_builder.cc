#include "table/column_builder.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <numeric>

#include "adagrow/limits.h"
#include "support/text.h"
#include "support/throw_input_error.h"
#include "table/column_size_limit.h"

namespace adagrow {
namespace {

/// By the exponent bits of a float: the least power of 10 whose inverse is at most the spacing of
/// such floats. 0 if that is not from 10 to 10^12, whose products with a float are exact.
constexpr auto kDecimalScales = [] {
  std::array<double, 256> scales{};
  double inverse_spacing = 1;
  for (size_t exponent = 149; exponent > 0; --exponent) {
    inverse_spacing *= 2;
    double scale = 10;
    while (scale < inverse_spacing) scale *= 10;
    scales[exponent] = scale <= 1e12 ? scale : 0;
  }
  return scales;
}();

double WidenFloatThroughText(float number) {
  double widened = number;
  if (!std::isfinite(number) || number == std::floor(number)) return widened;
  std::array<char, 32> text{};
  std::from_chars(text.data(), std::to_chars(text.begin(), text.end(), number).ptr, widened);
  return widened;
}

double GetDecimalScale(float number) {
  return kDecimalScales[(std::bit_cast<uint32_t>(number) >> 23) & 0xffU];
}

/// The decimals that round to a float include a multiple of 1 / scale, and at most one multiple of
/// 10 / scale. The shortest is the latter if it exists, and otherwise the nearest of the former.
/// The result does not round to `number` if `scale` is 0, and for some powers of 2.
inline double FindShortestDecimal(float number, double scale) {
  constexpr double kRoundingShift = 0x1.8p52;  // Adding it rounds to an integer.
  const auto round_to_multiple = [&](double inverse_unit) {
    return (((number * inverse_unit) + kRoundingShift) - kRoundingShift) / inverse_unit;
  };
  const double shorter = round_to_multiple(scale / 10);
  // A mask instead of a branch, whose outcome would be random.
  const uint64_t shorter_mask = -static_cast<uint64_t>(static_cast<float>(shorter) == number);
  return std::bit_cast<double>((std::bit_cast<uint64_t>(shorter) & shorter_mask) |
                               (std::bit_cast<uint64_t>(round_to_multiple(scale)) & ~shorter_mask));
}

}  // namespace

double WidenFloat(float number) {
  const double widened = FindShortestDecimal(number, GetDecimalScale(number));
  return static_cast<float>(widened) == number ? widened : WidenFloatThroughText(number);
}

std::vector<double> WidenFloats(std::span<const float> numbers) {
  std::vector<double> widened(numbers.size());
  std::ranges::transform(numbers, widened.begin(), GetDecimalScale);
#pragma omp simd
  for (size_t i = 0; i < numbers.size(); ++i)
    widened[i] = FindShortestDecimal(numbers[i], widened[i]);
  for (size_t i = 0; i < numbers.size(); ++i) {
    if (static_cast<float>(widened[i]) != numbers[i])
      widened[i] = WidenFloatThroughText(numbers[i]);
  }
  return widened;
}

void ColumnBuilder::AddNumberSlowPath(double number) {
  if (text_) {
    text_->Append(std::isnan(number) ? "" : fmt::format("{}", number));
  } else {
    numbers_.push_back(number);
  }
  EndRowOutsideList();
}

void ColumnBuilder::AddText(std::string_view text) {
  if (!text_) text_ = Column(name_, std::move(numbers_)).ToText();
  text_->Append(text);
  EndRowOutsideList();
}

void ColumnBuilder::BeginList() {
  if (list_depth_++ == limits::kMaxNestingDepth) {
    ThrowInputError("column {} has lists that nest more than {} levels deep", Quote(name_),
                    limits::kMaxNestingDepth);
  }
  if (has_lists_) return;
  has_lists_ = true;
  list_ends_.resize(GetItemCount());
  std::ranges::iota(list_ends_, 1);
}

void ColumnBuilder::EndList() {
  --list_depth_;
  EndRowOutsideList();
}

void ColumnBuilder::EndRowOutsideList() {
  if (!has_lists_ || list_depth_ > 0) return;
  ValidateColumnByteCount(GetItemCount(), name_);
  list_ends_.push_back(static_cast<uint32_t>(GetItemCount()));
}

Column ColumnBuilder::Finish() && {
  Column items = text_ ? *std::move(text_) : Column(std::move(name_), std::move(numbers_));
  if (!has_lists_) return items;
  return Column::FromLists(std::move(items), std::move(list_ends_));
}

}  // namespace adagrow
