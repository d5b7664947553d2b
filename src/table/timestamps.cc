#include "table/timestamps.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <stdexcept>

#include "support/binary_search.h"
#include "support/text.h"
#include "support/throw_input_error.h"
#include "table/date_parser.h"

namespace adagrow {
namespace {

template <int64_t TicksPerSecond>
std::vector<Timestamp> ConvertTicksOfUnit(std::span<const int64_t> ticks) {
  std::vector<Timestamp> timestamps(ticks.size());
  for (size_t row = 0; row < ticks.size(); ++row) {
    if (ticks[row] == INT64_MIN) continue;
    const auto [second, remainder] = DivideRoundingDown<TicksPerSecond>(ticks[row]);
    timestamps[row].second = second;
    timestamps[row].nanosecond = static_cast<int32_t>(remainder * (1'000'000'000 / TicksPerSecond));
  }
  return timestamps;
}

/// Finds the offsets of an IANA time zone. The zone computes each one from its rules, which is
/// slow, so the periods between transitions are cached.
class OffsetCache {
 public:
  explicit OffsetCache(const std::chrono::time_zone& zone) : zone_(zone) {}

  [[nodiscard]] int32_t GetOffset(int64_t second) {
    if (!begins_.empty()) {
      const size_t index = FindFloorIndex<int64_t>(begins_, second);
      if (begins_[index] <= second && second < periods_[index].end) return periods_[index].offset;
    }
    const auto info = zone_.get_info(std::chrono::sys_seconds(std::chrono::seconds(second)));
    const int64_t begin = info.begin.time_since_epoch().count();
    const Period period{info.end.time_since_epoch().count(),
                        static_cast<int32_t>(info.offset.count())};
    const auto position = std::ranges::upper_bound(begins_, begin);
    periods_.insert(periods_.begin() + (position - begins_.begin()), period);
    begins_.insert(position, begin);
    return period.offset;
  }

 private:
  struct Period {
    int64_t end = 0;
    int32_t offset = 0;
  };

  const std::chrono::time_zone& zone_;
  std::vector<int64_t> begins_;  ///< Ascending; one for each of `periods_`.
  std::vector<Period> periods_;
};

const std::chrono::time_zone& LocateZone(std::string_view zone_name, std::string_view column_name) {
  try {
    // The standard library has its own copy of the database for a system without one.
    return *std::chrono::locate_zone(zone_name);
  } catch (const std::runtime_error&) {
    ThrowInputError(
        "column {} has the unknown time zone {}; expected a name such as Europe/Oslo, or an offset "
        "such as +01:00",
        Quote(column_name), Quote(zone_name));
  }
}

}  // namespace

std::vector<Timestamp> ConvertTicks(std::span<const int64_t> ticks, uint8_t fraction_digit_count) {
  if (fraction_digit_count == 0) return ConvertTicksOfUnit<1>(ticks);
  if (fraction_digit_count == 3) return ConvertTicksOfUnit<1000>(ticks);
  return fraction_digit_count == 6 ? ConvertTicksOfUnit<1'000'000>(ticks)
                                   : ConvertTicksOfUnit<1'000'000'000>(ticks);
}

void ApplyTimeZone(std::string_view zone_name, std::string_view column_name,
                   std::span<Timestamp> timestamps) {
  const auto apply_offsets = [&](auto get_offset) {
    for (Timestamp& timestamp : timestamps) {
      if (!IsInCalendarRange(timestamp)) continue;
      timestamp.utc_offset = get_offset(timestamp.second);
      timestamp.second += timestamp.utc_offset;
    }
  };
  const auto midnight =
      ParseDateTime(std::string("1970-01-01 00:00").append(zone_name), DateOrder::kDayFirst);
  if (const auto fixed_offset = midnight.value_or(DateTime{}).utc_offset) {
    apply_offsets([offset = *fixed_offset](int64_t /*second*/) { return offset; });
    return;
  }
  OffsetCache cache(LocateZone(zone_name, column_name));
  apply_offsets([&](int64_t second) { return cache.GetOffset(second); });
}

std::string FormatTimestamp(const Timestamp& timestamp, ColumnType type,
                            uint8_t fraction_digit_count) {
  if (timestamp.is_missing()) return "";
  if (!IsInCalendarRange(timestamp)) return fmt::format("{} s after 1970", timestamp.second);
  const auto [day, second] = DivideRoundingDown<kSecondsInDay>(timestamp.second);
  std::string text;
  if (type != ColumnType::kTime) {
    const std::chrono::year_month_day date{std::chrono::sys_days(std::chrono::days(day))};
    text = fmt::format("{:04}-{:02}-{:02}", int{date.year()}, unsigned{date.month()},
                       unsigned{date.day()});
    if (type == ColumnType::kDate) return text;
    text += ' ';
  }
  text += fmt::format("{:02}:{:02}:{:02}", second / 3600, second / 60 % 60, second % 60);
  if (fraction_digit_count > 0)
    text += fmt::format(".{:09}", timestamp.nanosecond).substr(0, 1 + fraction_digit_count);
  if (!timestamp.has_offset()) return text;
  const int32_t minutes = std::abs(timestamp.utc_offset) / 60;
  return minutes == 0 ? text + 'Z'
                      : fmt::format("{}{}{:02}{:02}", text, timestamp.utc_offset < 0 ? '-' : '+',
                                    minutes / 60, minutes % 60);
}

}  // namespace adagrow
