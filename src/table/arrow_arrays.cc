#include "table/arrow_arrays.h"

#include <arrow/array.h>
#include <arrow/compute/cast.h>
#include <arrow/extension_type.h>
#include <arrow/type_traits.h>
#include <arrow/util/decimal.h>
#include <arrow/util/key_value_metadata.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "table/arrow_conversion.h"
#include "table/column_builder.h"
#include "table/column_size_limit.h"
#include "table/number_parser.h"
#include "table/text_encoding.h"
#include "table/timestamps.h"

namespace adagrow {
namespace {

/// Returns the value buffer of an array of fixed-width values, including those of its nulls.
template <class T>
std::span<const T> GetRawValues(const arrow::Array& array) {
  return {array.data()->GetValues<T>(1), static_cast<size_t>(array.length())};
}

template <class T>
std::vector<T> ReplaceNulls(const arrow::Array& array, std::vector<T> values, T missing_value) {
  for (int64_t row = 0, end = array.null_count() > 0 ? array.length() : 0; row < end; ++row) {
    if (array.IsNull(row)) values[static_cast<size_t>(row)] = missing_value;
  }
  return values;
}

/// Returns the values of an array of type `Stored`, as `Result`.
template <class Stored, class Result>
std::vector<Result> CopyValues(const arrow::Array& array, Result missing_value) {
  const std::span<const Stored> values = GetRawValues<Stored>(array);
  return ReplaceNulls(array, std::vector<Result>(values.begin(), values.end()), missing_value);
}

std::vector<int64_t> CopyTicks(const arrow::Array& array) {
  return array.type()->byte_width() == 4 ? CopyValues<int32_t, int64_t>(array, INT64_MIN)
                                         : CopyValues<int64_t, int64_t>(array, INT64_MIN);
}

template <class Integer>
Column ConvertLongIntegers(const std::string& name, const arrow::Array& array) {
  ColumnBuilder builder(name);
  builder.Reserve(static_cast<size_t>(array.length()));
  const bool has_nulls = array.null_count() > 0;
  for (int64_t row = 0; const Integer value : GetRawValues<Integer>(array))
    has_nulls&& array.IsNull(row++) ? builder.AddNumber(NAN) : builder.AddInteger(value);
  return std::move(builder).Finish();
}

/// Each value becomes the nearest double, except that long integers keep their digits as text.
Column ConvertDecimals(const std::string& name, const arrow::FixedSizeBinaryArray& decimals) {
  constexpr int32_t kMaxExactPowerOfTen = 22;
  const int32_t scale = static_cast<const arrow::DecimalType&>(*decimals.type()).scale();
  const double divisor = ParsePlainNumber(fmt::format("1e{}", scale));
  ColumnBuilder builder(name);
  for (int64_t row = 0; row < decimals.length(); ++row) {
    if (decimals.IsNull(row)) {
      builder.AddNumber(NAN);
      continue;
    }
    const std::string_view bytes = decimals.GetView(row);
    std::array<int64_t, 4> words{};
    words.fill(static_cast<int8_t>(bytes.back()) < 0 ? -1 : 0);
    std::memcpy(words.data(), bytes.data(), std::min(bytes.size(), sizeof words));
    const bool is_exact = std::ranges::count(std::span(words).subspan(1), words[0] >> 53) == 3;
    if (is_exact && scale >= 0 && scale <= kMaxExactPowerOfTen) {
      builder.AddNumber(static_cast<double>(words[0]) / divisor);
      continue;
    }
    const std::string digits =
        arrow::Decimal256(reinterpret_cast<const uint8_t*>(words.data())).ToIntegerString();
    const double number = ParsePlainNumber(fmt::format("{}e{}", digits, -int64_t{scale}));
    const auto zero_count =
        std::ssize(digits) - 1 - std::ssize(digits.substr(0, digits.find_last_not_of('0')));
    if (std::abs(number) >= 0x1p53 && scale >= 0 && zero_count >= scale) {
      builder.AddText(digits.substr(0, digits.size() - static_cast<size_t>(scale)));
    } else {
      builder.AddNumber(number);
    }
  }
  return std::move(builder).Finish();
}

Column ConvertBooleans(const std::string& name, const arrow::BooleanArray& booleans) {
  std::vector<uint32_t> values(static_cast<size_t>(booleans.length()));
  for (int64_t row = 0; uint32_t& value : values) value = booleans.Value(row++) ? 1 : 0;
  return Column::FromBooleans(name,
                              ReplaceNulls<uint32_t>(booleans, std::move(values), UINT32_MAX));
}

Column ConvertDates(const std::string& name, const arrow::Array& array) {
  std::vector<int64_t> ticks = CopyTicks(array);
  const bool is_in_days = array.type_id() == arrow::Type::DATE32;
  for (int64_t& tick : ticks) tick *= is_in_days && tick != INT64_MIN ? kSecondsInDay : 1;
  return Column::FromTimestamps(name, ColumnType::kDate, ConvertTicks(ticks, is_in_days ? 0 : 3));
}

template <class ArrowType>
uint8_t GetFractionDigitCount(const arrow::Array& array) {
  return static_cast<uint8_t>(3 * static_cast<const ArrowType&>(*array.type()).unit());
}

Column ConvertTimes(const std::string& name, const arrow::Array& array) {
  const uint8_t digit_count = GetFractionDigitCount<arrow::TimeType>(array);
  return Column::FromTimestamps(name, ColumnType::kTime,
                                ConvertTicks(CopyTicks(array), digit_count), digit_count);
}

Column ConvertTimestamps(const std::string& name, const arrow::Array& array) {
  const uint8_t digit_count = GetFractionDigitCount<arrow::TimestampType>(array);
  std::vector<Timestamp> timestamps =
      ReplaceNulls(array, ConvertTicks(GetRawValues<int64_t>(array), digit_count), {});
  const std::string& zone_name = static_cast<const arrow::TimestampType&>(*array.type()).timezone();
  if (!zone_name.empty()) ApplyTimeZone(zone_name, name, timestamps);
  return Column::FromTimestamps(name, ColumnType::kTimestamp, std::move(timestamps), digit_count);
}

Column ConvertDurations(const std::string& name, const arrow::Array& array) {
  const double ticks_per_second = std::pow(10, GetFractionDigitCount<arrow::DurationType>(array));
  std::vector<double> seconds = CopyValues<int64_t, double>(array, NAN);
  for (double& second : seconds) second /= ticks_per_second;
  return {name, std::move(seconds)};
}

template <class ArrayType>
Column ConvertStrings(const std::string& name, const arrow::Array& array) {
  const bool may_be_binary = !arrow::is_string(array.type_id());
  std::string string_data;
  std::vector<uint32_t> end_offsets;
  end_offsets.reserve(static_cast<size_t>(array.length()));
  for (const std::optional<std::string_view> cell : static_cast<const ArrayType&>(array)) {
    string_data += cell && may_be_binary && IsBinaryData(*cell) ? kOpaqueCell : cell.value_or("");
    end_offsets.push_back(static_cast<uint32_t>(string_data.size()));
  }
  ValidateColumnByteCount(string_data.size(), name);
  return MakeTextColumn(name, std::move(string_data), std::move(end_offsets));
}

Column MakeOpaqueColumn(const std::string& name, const arrow::Array& array) {
  Column column(name);
  for (int64_t row = 0; row < array.length(); ++row)
    column.Append(array.IsNull(row) ? "" : kOpaqueCell);
  return column;
}

Column ConvertUuids(const std::string& name, const arrow::FixedSizeBinaryArray& uuids) {
  Column column(name);
  for (const std::optional<std::string_view> uuid : uuids) {
    std::string text;
    for (size_t i = 0; const unsigned char byte : uuid.value_or("")) {
      text += fmt::format("{}{:02x}", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", byte);
      ++i;
    }
    column.Append(text);
  }
  return column;
}

/// Formats the ordinals of a pandas Period as pandas does. `metadata` is JSON with its frequency.
Column ConvertPeriods(const std::string& name, const arrow::Array& array,
                      std::string_view metadata) {
  const auto has_frequency = [&](std::string_view prefix) {
    return metadata.contains(fmt::format("\"{}", prefix));
  };
  std::vector<int64_t> ordinals = CopyTicks(array);
  for (const auto& [frequency, seconds] : {std::pair<const char*, int64_t>("D\"", kSecondsInDay),
                                           {"h\"", 3600},
                                           {"min\"", 60},
                                           {"s\"", 1}}) {
    if (!has_frequency(frequency)) continue;
    for (int64_t& ordinal : ordinals)
      ordinal =
          ordinal == INT64_MIN ? ordinal : std::clamp<int64_t>(ordinal, -1e13, 1e13) * seconds;
    return Column::FromTimestamps(
        name, seconds == kSecondsInDay ? ColumnType::kDate : ColumnType::kTimestamp,
        ConvertTicks(ordinals, 0));
  }
  const bool is_monthly = has_frequency("M\"");
  const bool is_quarterly = has_frequency("Q-");
  if (!is_monthly && !is_quarterly && !has_frequency("Y-") && !has_frequency("A-"))
    return MakeOpaqueColumn(name, array);
  Column column(name);
  for (const int64_t ordinal : ordinals) {
    if (ordinal < INT32_MIN || ordinal > INT32_MAX) {
      column.Append("");
    } else if (is_monthly) {
      const auto [year, month] = DivideRoundingDown<12>(ordinal);
      column.Append(fmt::format("{}-{:02}", 1970 + year, month + 1));
    } else if (is_quarterly) {
      const auto [year, quarter] = DivideRoundingDown<4>(ordinal);
      column.Append(fmt::format("{}Q{}", 1970 + year, quarter + 1));
    } else {
      column.Append(std::to_string(1970 + ordinal));
    }
  }
  return column;
}

/// Returns `nullopt` for an extension type whose storage is its value.
std::optional<Column> ConvertExtension(const std::string& name, const arrow::Array& storage,
                                       std::string_view extension_name, std::string_view metadata) {
  if (extension_name == "arrow.uuid" && storage.type_id() == arrow::Type::FIXED_SIZE_BINARY)
    return ConvertUuids(name, static_cast<const arrow::FixedSizeBinaryArray&>(storage));
  if (extension_name == "pandas.period" && storage.type_id() == arrow::Type::INT64)
    return ConvertPeriods(name, storage, metadata);
  return {};
}

Column ConvertDictionary(const std::string& name, const arrow::DictionaryArray& array,
                         std::string_view path) {
  const arrow::Array& indices = *array.indices();
  std::vector<uint32_t> codes = [&] {
    switch (indices.type()->byte_width()) {
      case 1:
        return CopyValues<uint8_t, uint32_t>(indices, UINT32_MAX);
      case 2:
        return CopyValues<uint16_t, uint32_t>(indices, UINT32_MAX);
      case 4:
        return CopyValues<uint32_t, uint32_t>(indices, UINT32_MAX);
      default:
        return CopyValues<uint64_t, uint32_t>(indices, UINT32_MAX);
    }
  }();
  return Column::FromDictionary(ConvertArrowArray(name, *array.dictionary(), nullptr, path),
                                std::move(codes));
}

template <class ArrayType>
Column ConvertLists(const std::string& name, const arrow::Array& array, std::string_view path) {
  const auto& lists = static_cast<const ArrayType&>(array);
  ValidateColumnByteCount(static_cast<size_t>(lists.values()->length()), name);
  std::vector<uint32_t> end_offsets;
  for (int64_t row = 0, item_count = 0; row < lists.length(); ++row) {
    item_count += lists.IsValid(row) ? lists.value_length(row) : 0;
    end_offsets.push_back(static_cast<uint32_t>(item_count));
  }
  const auto items = GetValueOrThrow(lists.Flatten(arrow::system_memory_pool()), path);
  return Column::FromLists(
      ConvertArrowArray(name, *items, array.type()->field(0)->metadata().get(), path),
      std::move(end_offsets));
}

Column ConvertStorage(const std::string& name, const arrow::Array& array, std::string_view path) {
  using enum arrow::Type::type;
  const arrow::Type::type type = array.type_id();
  if (type == DOUBLE) return {name, CopyValues<double, double>(array, NAN)};
  if (type == FLOAT)
    return {name, ReplaceNulls<double>(array, WidenFloats(GetRawValues<float>(array)), NAN)};
  if (type == INT64) return ConvertLongIntegers<int64_t>(name, array);
  if (type == UINT64) return ConvertLongIntegers<uint64_t>(name, array);
  if (arrow::is_numeric(type) || type == NA) {
    return ConvertStorage(
        name, *GetValueOrThrow(arrow::compute::Cast(array, arrow::float64()), path), path);
  }
  if (arrow::is_decimal(type))
    return ConvertDecimals(name, static_cast<const arrow::FixedSizeBinaryArray&>(array));
  if (type == BOOL) return ConvertBooleans(name, static_cast<const arrow::BooleanArray&>(array));
  if (type == DATE32 || type == DATE64) return ConvertDates(name, array);
  if (type == TIME32 || type == TIME64) return ConvertTimes(name, array);
  if (type == TIMESTAMP) return ConvertTimestamps(name, array);
  if (type == DURATION) return ConvertDurations(name, array);
  if (arrow::is_binary_like(type)) return ConvertStrings<arrow::BinaryArray>(name, array);
  if (arrow::is_large_binary_like(type))
    return ConvertStrings<arrow::LargeBinaryArray>(name, array);
  if (arrow::is_binary_view_like(type)) return ConvertStrings<arrow::BinaryViewArray>(name, array);
  if (type == FIXED_SIZE_BINARY) return ConvertStrings<arrow::FixedSizeBinaryArray>(name, array);
  if (type == DICTIONARY)
    return ConvertDictionary(name, static_cast<const arrow::DictionaryArray&>(array), path);
  if (type == LIST) return ConvertLists<arrow::ListArray>(name, array, path);
  if (type == LARGE_LIST) return ConvertLists<arrow::LargeListArray>(name, array, path);
  if (type == FIXED_SIZE_LIST) return ConvertLists<arrow::FixedSizeListArray>(name, array, path);
  if (type == LIST_VIEW) return ConvertLists<arrow::ListViewArray>(name, array, path);
  if (type == LARGE_LIST_VIEW) return ConvertLists<arrow::LargeListViewArray>(name, array, path);
  return MakeOpaqueColumn(name, array);
}

}  // namespace

Column ConvertArrowArray(const std::string& name, const arrow::Array& array,
                         const arrow::KeyValueMetadata* metadata, std::string_view path) {
  const arrow::Array* storage = &array;
  std::optional<Column> column;
  if (array.type_id() == arrow::Type::EXTENSION) {
    const auto& type = static_cast<const arrow::ExtensionType&>(*array.type());
    storage = static_cast<const arrow::ExtensionArray&>(array).storage().get();
    column = ConvertExtension(name, *storage, type.extension_name(), type.Serialize());
  } else if (metadata != nullptr) {  // Arrow leaves an unregistered extension type in the metadata.
    column = ConvertExtension(name, array, metadata->Get("ARROW:extension:name").ValueOr(""),
                              metadata->Get("ARROW:extension:metadata").ValueOr(""));
  }
  return column ? *std::move(column) : ConvertStorage(name, *storage, path);
}

}  // namespace adagrow
