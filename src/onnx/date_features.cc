// ONNX has no operator that parses a date or captures a regex group. Regular expressions therefore
// identify each cell's format, and splitting at every separator extracts its fields.
#include "onnx/date_features.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <chrono>
#include <cmath>

#include "support/text.h"
#include "table/number_parser.h"

namespace adagrow {
namespace {

constexpr double kSecondsPerDay = 86'400;
constexpr int kYearsPerCycle = 400;
constexpr double kDaysPerCycle = 146'097;

constexpr const char* kHourMinutePattern = R"([ ,]+(?:[01]?\d|2[0-4]):[0-5]\d)";
constexpr const char* kSecondsPattern = R"(:(?:[0-5]\d|60))";

OnnxValue MatchRegex(const OnnxValue& cells, const std::string& pattern) {
  return ApplyOp("RegexFullMatch", {cells}, {{"pattern", "(?i)" + pattern}});
}

OnnxValue Floor(const OnnxValue& value) { return ApplyOp("Floor", {value}); }

/// Floored modulo: the result is non-negative for a positive `divisor`.
OnnxValue FloorMod(const OnnxValue& value, double divisor) {
  return value - (Floor(value / divisor) * divisor);
}

/// Returns `value`, but makes inference fail unless every element of `condition` is true. The
/// failure is an out-of-range Gather in a node that is named after `error_message`.
OnnxValue AddAssertion(const OnnxValue& value, const OnnxValue& condition,
                       const std::string& error_message) {
  const OnnxValue index = Cast(ApplyOp("Not", {condition}), OnnxType::kInt64);
  OnnxGraph& graph = *value.graph;
  return value +
         graph.AddNode("Gather", {graph.AddConstant(std::vector{0.0}), index}, {}, error_message);
}

/// Returns a regex for the formats of `ParseDate` that the split fields determine unambiguously.
/// Formats in which day and month could be swapped are included only if `has_order`.
std::string BuildDatePattern(bool has_order) {
  constexpr std::string_view kYear = R"(\d{4})";
  constexpr std::string_view kDay = R"(\d\d?(?:st|nd|rd|th)?)";
  constexpr std::string_view kSeparator = "[-/., ]+";
  std::vector<std::string> date_patterns = {
      fmt::format(R"({}(?:-\d\d?-|/\d\d?/|\.\d\d?\.)\d\d?)", kYear),
      fmt::format("{0}{2}[a-z]{{3,9}}{2}{1}", kYear, kDay, kSeparator),
      fmt::format(R"((?:{1}{2}[a-z]{{3,9}}|[a-z]{{3,9}}{2}{1}){2}{0})", kYear, kDay, kSeparator),
      fmt::format(R"((?:{0}[-/ ][a-z]{{3,9}}|[a-z]{{3,9}}[-/ ]{0}){1}\d\d)", kDay, kSeparator)};
  if (has_order) {
    date_patterns.push_back(fmt::format(R"(\d\d?(?:-\d\d?-|/\d\d?/|\.\d\d?\.){})", kYear));
    date_patterns.emplace_back(R"(\d\d?(?:-\d\d?-|/\d\d?/)\d\d|\d\d\.\d\d\.\d\d)");
  }
  return fmt::format(R"( *(?:{})(?:{}(?:{}(?:[.,]\d+)?)? *(?:[ap]m)?(?:z|utc|gmt)?{})? *)",
                     fmt::join(date_patterns, "|"), kHourMinutePattern, kSecondsPattern,
                     R"((?:[-+][01]\d(?::?[0-5]\d)?)?)");
}

/// Maps each non-numeric date token, and the most common numeric ones, to its value.
std::map<std::string, int64_t> BuildDateTokenValues() {
  std::map<std::string, int64_t> values = {{"|", 0}};
  const auto add = [&](const std::string& field, int64_t value) {
    for (const std::string& spelling : GetCaseVariants(field)) values[spelling] = value;
  };
  for (int64_t month = 1; const std::string_view name : kMonthNames) {
    for (size_t length = 3; length <= name.size(); ++length)
      add(std::string(name.substr(0, length)), month);
    ++month;
  }
  for (const char* token : {"am", "pm", "utc", "gmt"}) add(token, 0);
  for (int64_t n = 0; n <= 60; ++n) {
    for (const char* suffix : {"", "st", "nd", "rd", "th", "am", "pm"}) {
      add(fmt::format("{}{}", n, suffix), n);
      add(fmt::format("{:02}{}", n, suffix), n);
    }
  }
  return values;
}

/// Replaces `letter`, a case of ISO 8601's "T" between date and time, by a space.
OnnxValue ReplaceTimeSeparator(const OnnxValue& cells, const char* letter) {
  const OnnxValue pieces = ApplyOp("StringSplit", {ApplyOp("StringConcat", {cells, letter})},
                                   {{"delimiter", letter}, {"maxsplit", 2}});
  const auto constant = [&](int64_t n) { return cells.graph->AddConstant(OnnxInts{n}); };
  const auto piece = [&](int64_t i) {
    return Reshape(ApplyOp("Slice", {pieces, constant(i), constant(i + 1), constant(2)}), {-1, 1});
  };
  const OnnxValue spaced =
      ApplyOp("StringConcat", {ApplyOp("StringConcat", {piece(0), " "}), piece(1)});
  return Where(MatchRegex(cells, fmt::format(R"([-/.\d ]*\d(?-i:{})\d[^T]*)", letter)), spaced,
               cells);
}

/// The date fields of all rows in one flat tensor. A "|" marker precedes each row's fields.
class DateFields {
 public:
  explicit DateFields(const OnnxValue& cells) {
    OnnxGraph& graph = *cells.graph;
    const auto flatten = [](const OnnxValue& value) { return Reshape(value, {-1}); };
    // A final padding row keeps the indices of the time fields in range for dates without a time.
    tokens_ = ApplyOp("Concat",
                      {flatten(ApplyOp("StringConcat", {"| ", cells})),
                       graph.AddConstant(std::vector<std::string>{"| 0 0 0 0"})},
                      {{"axis", 0}});
    for (const char* separator : {" ", "-", "/", ".", ",", ":", "+", "Z", "z"}) {
      tokens_ = flatten(ApplyOp("StringSplit", {tokens_}, {{"delimiter", separator}}));
      tokens_ = ApplyOp("Compress",
                        {tokens_, Cast(LookUpStrings(tokens_, {{"", 0}}, 1), OnnxType::kBool)});
    }
    const OnnxValue row_markers = ApplyOp("NonZero", {LookUpStrings(tokens_, {{"|", 1}}, 0)});
    const auto slice_markers = [&](int64_t begin, int64_t end) {
      return Reshape(ApplyOp("Slice", {flatten(row_markers), graph.AddConstant(OnnxInts{begin}),
                                       graph.AddConstant(OnnxInts{end})}),
                     {-1, 1});
    };
    row_starts_ = slice_markers(0, -1);
    row_ends_ = slice_markers(1, INT64_MAX);
    values_ = Cast(LookUpStrings(tokens_, BuildDateTokenValues(), -1), OnnxType::kDouble);
    const OnnxValue is_digits = MatchRegex(tokens_, R"(\d+)");
    tokens_ = Where(is_digits, tokens_, "0");
    values_ = Where(is_digits, Cast(tokens_, OnnxType::kDouble), values_);
  }

  /// Returns each row's field at index `field`, counted from the end if negative. The value is -1
  /// for an unrecognized token.
  [[nodiscard]] OnnxValue operator[](int64_t field) const {
    return Gather(values_, GetFlatIndex(field));
  }
  /// Returns the field parsed as the digits after a decimal point.
  [[nodiscard]] OnnxValue ParseFraction(int64_t field) const {
    return Cast(ApplyOp("StringConcat", {"0.", Gather(tokens_, GetFlatIndex(field))}),
                OnnxType::kDouble);
  }
  /// Returns, for each field, whether its token was recognized.
  [[nodiscard]] OnnxValue IsRecognized() const { return -1.0 < values_; }

 private:
  [[nodiscard]] OnnxValue GetFlatIndex(int64_t field) const {
    return field < 0 ? row_ends_ + field : row_starts_ + (field + 1);
  }

  OnnxValue tokens_;
  OnnxValue values_;
  OnnxValue row_starts_;
  OnnxValue row_ends_;
};

/// Returns the seconds since midnight. Applies any offset if `in_utc` is set.
OnnxValue ComputeSecondsOfDay(const OnnxValue& cells, const DateFields& fields, bool in_utc) {
  const auto matches_after_time = [&](const std::string& suffix) {
    return MatchRegex(cells, fmt::format(".*{}{}", kHourMinutePattern, suffix));
  };
  const OnnxValue hour_of_12 = FloorMod(fields[3], 12);
  const OnnxValue hour = Where(matches_after_time(".*pm.*"), hour_of_12 + 12.0,
                               Where(matches_after_time(".*am.*"), hour_of_12, fields[3]));
  const OnnxValue last_field = fields[-1];
  const OnnxValue utc_offset_minutes = Where(
      matches_after_time(R"(.*[-+]\d\d:\d\d *)"), (fields[-2] * 60.0) + last_field,
      Where(matches_after_time(R"(.*[-+]\d{4} *)"), last_field - (Floor(last_field / 100.0) * 40.0),
            Where(matches_after_time(R"(.*[-+]\d\d *)"), last_field * 60.0, 0.0)));
  OnnxValue minutes = (hour * 60.0) + fields[4];
  if (in_utc)
    minutes =
        minutes + Where(matches_after_time(".*-.*"), utc_offset_minutes, 0.0 - utc_offset_minutes);
  const OnnxValue seconds =
      (minutes * 60.0) +
      Where(matches_after_time(fmt::format("{}.*", kSecondsPattern)), fields[5], 0.0) +
      Where(matches_after_time(fmt::format("{}[.,].*", kSecondsPattern)), fields.ParseFraction(6),
            0.0);
  return Where(matches_after_time(".*"), seconds, 0.0);
}

OnnxValue RoundToSecondOfDay(const OnnxValue& days) {
  return Floor(((days - Floor(days)) * kSecondsPerDay) + 0.5);
}

/// Gregorian calendar arithmetic, using a table of month starts for one 400-year cycle.
class Calendar {
 public:
  explicit Calendar(OnnxGraph& graph) {
    std::vector<double> starts;
    for (int month = 0; month < kYearsPerCycle * 12; ++month) {
      const std::chrono::sys_days day = std::chrono::year(month / 12) / ((month % 12) + 1) / 1;
      starts.push_back(static_cast<double>(day.time_since_epoch().count()));
    }
    month_starts_ = graph.AddConstant(starts);
  }

  /// Returns the first day of `month` in days since 1970. `month` counts from January of year 0.
  [[nodiscard]] OnnxValue GetMonthStart(const OnnxValue& month) const {
    const OnnxValue cycles = Floor(month / (kYearsPerCycle * 12.0));
    return Gather(month_starts_,
                  Cast(month - (cycles * (kYearsPerCycle * 12.0)), OnnxType::kInt64)) +
           (cycles * kDaysPerCycle);
  }

  /// Returns the days elapsed in the period of `month_count` months that contains `day`. That
  /// period must start at `month`, or be adjacent to the one that does.
  [[nodiscard]] OnnxValue ComputeDayOfPeriod(const OnnxValue& day, const OnnxValue& month,
                                             double month_count) const {
    const OnnxValue start = GetMonthStart(month);
    const OnnxValue next_start = GetMonthStart(month + month_count);
    return day - Where(day < start, GetMonthStart(month - month_count),
                       Where(day < next_start, start, next_start));
  }

 private:
  OnnxValue month_starts_;
};

OnnxValue IsMissingDate(const OnnxValue& cells, const ColumnSpec& spec) {
  std::vector<std::string> tokens = spec.missing_value_tokens;
  for (const std::string_view token : GetMissingAndBooleanTokens()) {
    if (IsMissingToken(token)) tokens.emplace_back(token);
  }
  std::string alternatives;
  for (const std::string& token : tokens) {
    alternatives += '|';
    for (const unsigned char c : token)
      alternatives += c > 0x7f ? std::string(1, static_cast<char>(c)) : fmt::format("\\x{:02x}", c);
  }
  return MatchRegex(cells, fmt::format(R"(\s*(?:{})\s*)", alternatives));
}

/// Returns the year, the month and the day of `dates`, which match BuildDatePattern.
std::array<OnnxValue, 3> ExtractCalendarDate(const OnnxValue& dates, const DateFields& fields,
                                             std::optional<DateOrder> order, double max_year) {
  const OnnxValue year_first = MatchRegex(dates, R"( *\d{4}.*)");
  const OnnxValue month_first = MatchRegex(
      dates, order == DateOrder::kMonthFirst ? R"( *(?:[a-z]|\d\d?[-/.]\d).*)" : " *[a-z].*");
  const OnnxValue has_full_year = MatchRegex(dates, R"( *(?:(?:\w+[-/., ]+){2})?\d{4}.*)");
  const OnnxValue year = Where(year_first, fields[0], fields[2]);
  return {Where(has_full_year, year, max_year - FloorMod(max_year - year, 100)),
          Where(month_first, fields[0], fields[1]),
          Where(year_first, fields[2], Where(month_first, fields[1], fields[0]))};
}

}  // namespace

std::vector<OnnxValue> AddOnnxDateFeatures(const OnnxValue& cells, const ColumnSpec& spec,
                                           std::optional<DateOrder> order) {
  const std::string error_message =
      fmt::format("column {} has a cell that is not a date", Quote(spec.name));
  const OnnxValue is_missing = IsMissingDate(cells, spec);
  const OnnxValue is_compact = MatchRegex(cells, R"((?:19|20)\d{6})");  // Such as 20240131.
  const OnnxValue compact_date = Cast(Where(is_compact, cells, "0"), OnnxType::kDouble);
  const OnnxValue normalized = ReplaceTimeSeparator(
      ReplaceTimeSeparator(Where(ApplyOp("Or", {is_missing, is_compact}), "1970-01-01", cells),
                           "T"),
      "t");
  const OnnxValue is_parsable = MatchRegex(normalized, BuildDatePattern(order.has_value()));
  const OnnxValue dates = Where(is_parsable, normalized, "1970-01-01");
  const DateFields fields(dates);
  auto [year, month, day] = ExtractCalendarDate(dates, fields, order, spec.max_year);
  year = Where(is_compact, Floor(compact_date / 1e4), year);
  month = Where(is_compact, FloorMod(Floor(compact_date / 100.0), 100), month);
  day = Where(is_compact, FloorMod(compact_date, 100), day);

  const Calendar calendar(*cells.graph);
  const OnnxValue month_index = (year * 12.0) + month - 1.0;
  const OnnxValue midnight = calendar.GetMonthStart(month_index) + day - 1.0;
  OnnxValue is_valid = is_parsable;
  for (const OnnxValue& condition :
       {0.0 < month, month < 13.0, 0.0 < day, midnight < calendar.GetMonthStart(month_index + 1.0)})
    is_valid = ApplyOp("And", {is_valid, condition});
  const OnnxValue all_recognized =
      ApplyOp("ReduceMin", {Cast(fields.IsRecognized(), OnnxType::kDouble)});
  const auto compute_days = [&](bool in_utc) {
    return midnight + (ComputeSecondsOfDay(dates, fields, in_utc) / kSecondsPerDay);
  };
  const OnnxValue days =
      AddAssertion(compute_days(spec.time_basis == TimeBasis::kUtc),
                   ApplyOp("And", {is_valid, 0.0 < all_recognized}), error_message);

  const OnnxValue epoch_day = Floor(days);
  std::vector<OnnxValue> parts = {days, calendar.ComputeDayOfPeriod(epoch_day, year * 12.0, 12),
                                  calendar.ComputeDayOfPeriod(epoch_day, month_index, 1) + 1.0,
                                  FloorMod(epoch_day + 3.0, 7) + 1.0, RoundToSecondOfDay(days)};
  if (spec.time_basis == TimeBasis::kBoth) {
    parts[0] = compute_days(/*in_utc=*/true);
    parts.push_back(RoundToSecondOfDay(parts[0]));
  }
  const OnnxValue nan_value = cells.graph->AddConstant(std::vector<double>{NAN});
  for (OnnxValue& part : parts) part = Where(is_missing, nan_value, part);
  return parts;
}

}  // namespace adagrow
