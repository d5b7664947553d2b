#include "table/date_parser.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <utility>

#include "support/text.h"

namespace adagrow {
namespace {

constexpr size_t kMaxDateLength = 48;

/// One component of a date or time: a number or a month name.
struct DateField {
  int value = 0;
  size_t digit_count = 0;
  bool is_month_name = false;
};

/// Consumes tokens from the start of lower-case text.
class DateScanner {
 public:
  explicit DateScanner(std::string_view text) : remaining_(text) {}

  [[nodiscard]] bool at_end() const { return remaining_.empty(); }

  bool ConsumePrefix(std::string_view prefix) {
    if (!remaining_.starts_with(prefix.front()) || !remaining_.starts_with(prefix)) return false;
    remaining_.remove_prefix(prefix.size());
    return true;
  }

  std::string_view ConsumeCharacters(std::string_view characters) {
    const std::string_view prefix = {remaining_.begin(),
                                     std::ranges::find_if(remaining_, [&](char c) {
                                       return !std::ranges::contains(characters, c);
                                     })};
    remaining_.remove_prefix(prefix.size());
    return prefix;
  }

  DateField ConsumeNumber(size_t max_digit_count) {
    DateField field;
    for (; field.digit_count < max_digit_count && !at_end() && remaining_[0] >= '0' &&
           remaining_[0] <= '9';
         ++field.digit_count) {
      field.value = (field.value * 10) + (remaining_[0] - '0');
      remaining_.remove_prefix(1);
    }
    return field;
  }

  std::optional<DateField> ConsumeDateField() {
    if (const DateField number = ConsumeNumber(4); number.digit_count > 0) {
      for (const std::string_view ordinal : {"st", "nd", "rd", "th"}) ConsumePrefix(ordinal);
      return number;
    }
    const std::string_view word = ConsumeCharacters("abcdefghijklmnopqrstuvwxyz");
    const auto* month = std::ranges::find_if(
        kMonthNames, [&](auto month_name) { return month_name.starts_with(word); });
    if (word.size() < 3 || month == kMonthNames.end()) return {};
    return DateField{.value = static_cast<int>(month - kMonthNames.begin()) + 1,
                     .is_month_name = true};
  }

 private:
  std::string_view remaining_;
};

std::optional<std::chrono::sys_days> ConsumeDate(DateScanner& scanner, DateOrder order,
                                                 int max_year) {
  const auto first = scanner.ConsumeDateField();
  const std::string_view first_separator = scanner.ConsumeCharacters("-/., ");
  const auto second = scanner.ConsumeDateField();
  const std::string_view second_separator = scanner.ConsumeCharacters("-/., ");
  const auto third = scanner.ConsumeDateField();
  if (!first || !second || !third) return {};
  const bool has_month_name = first->is_month_name || second->is_month_name;
  if (!has_month_name &&
      (first_separator != second_separator ||
       (first_separator != "-" && first_separator != "/" && first_separator != ".")))
    return {};

  auto [day, month, year] = std::array{*first, *second, *third};
  if (first->digit_count == 4) {
    std::swap(day, year);
  } else if (first->is_month_name || (!has_month_name && order == DateOrder::kMonthFirst)) {
    std::swap(day, month);
  }
  // Dotted short forms such as 1.2.10 are more often version numbers than dates.
  const bool has_two_digit_year =
      year.digit_count == 2 &&
      (first_separator != "." || (month.digit_count == 2 && day.digit_count == 2));
  if ((year.digit_count != 4 && !has_two_digit_year) || month.digit_count > 2 ||
      day.is_month_name || day.digit_count > 2)
    return {};
  if (has_two_digit_year) year.value = max_year - ((max_year - year.value) % 100);
  const auto date = std::chrono::year(year.value) / month.value / day.value;
  if (!date.ok()) return {};
  return date;
}

/// Returns the time of day and its offset.
std::optional<DateTime> ConsumeTime(DateScanner& scanner) {
  DateField hour = scanner.ConsumeNumber(2);
  if (hour.digit_count == 0 || !scanner.ConsumePrefix(":")) return {};
  const DateField minute = scanner.ConsumeNumber(2);
  const DateField second = scanner.ConsumePrefix(":") ? scanner.ConsumeNumber(2) : DateField{};
  if (minute.digit_count != 2 || hour.value > 24 || minute.value > 59 || second.value > 60)
    return {};
  double fraction = 0;
  if (scanner.ConsumePrefix(".") || scanner.ConsumePrefix(",")) {
    double digit_weight = 1;
    for (const char digit : scanner.ConsumeCharacters("0123456789"))
      fraction += (digit_weight /= 10) * (digit - '0');
  }
  scanner.ConsumeCharacters(" ");
  if (scanner.ConsumePrefix("am")) hour.value %= 12;
  if (scanner.ConsumePrefix("pm")) hour.value = (hour.value % 12) + 12;
  DateTime time{.second = (((hour.value * 60) + minute.value) * 60) + second.value,
                .fraction = fraction};
  for (const std::string_view utc_suffix : {"z", "utc", "gmt"}) {
    if (scanner.ConsumePrefix(utc_suffix)) time.utc_offset = 0;
  }
  if (const bool is_east = scanner.ConsumePrefix("+"); is_east || scanner.ConsumePrefix("-")) {
    const int offset_hours = scanner.ConsumeNumber(2).value;
    scanner.ConsumePrefix(":");
    time.utc_offset = ((offset_hours * 60) + scanner.ConsumeNumber(2).value) * (is_east ? 60 : -60);
  }
  return time;
}

}  // namespace

std::optional<DateTime> ParseDateTime(std::string_view cell, DateOrder order, int max_year) {
  if (cell.size() > kMaxDateLength) return {};
  std::array<char, kMaxDateLength> lower_case{};
  std::ranges::transform(cell, lower_case.begin(), ToLowerAscii);
  DateScanner scanner({lower_case.data(), cell.size()});
  const auto day = ConsumeDate(scanner, order, max_year);
  if (!day) return {};
  auto time = scanner.ConsumeCharacters("t, ").empty() ? DateTime{} : ConsumeTime(scanner);
  if (!time || !scanner.at_end()) return {};
  time->day = day->time_since_epoch().count();
  return time;
}

std::optional<double> ParseDate(std::string_view cell, DateOrder order, int max_year) {
  const std::optional<DateTime> time = ParseDateTime(cell, order, max_year);
  return time ? std::optional(time->ToDays(/*in_utc=*/false)) : std::nullopt;
}

bool IsDate(std::string_view cell) {
  return ParseDate(cell, DateOrder::kDayFirst) || ParseDate(cell, DateOrder::kMonthFirst);
}

}  // namespace adagrow
