#include "model/key_extractor.h"

#include <arrow/array/util.h>
#include <arrow/compute/cast.h>
#include <arrow/type.h>

#include <algorithm>

#include "model/arrow_output.h"
#include "support/text.h"
#include "support/throw_input_error.h"
#include "table/nested_columns.h"
#include "table/number_parser.h"

namespace adagrow {
namespace {

using ArrowTypePtr = std::shared_ptr<arrow::DataType>;

/// A column with offsets becomes instants in UTC.
ArrowTypePtr InferTemporalKeyType(const Column& column) {
  if (column.type() == ColumnType::kDate) return arrow::date32();
  if (column.type() == ColumnType::kTime) return arrow::utf8();  // Arrow cannot cast text to it.
  return arrow::timestamp(
      static_cast<arrow::TimeUnit::type>((column.fraction_digit_count() + 2) / 3),
      std::ranges::any_of(column.timestamps(), &Timestamp::has_offset) ? "UTC" : "");
}

/// Returns the type of a key that is not from Parquet: `null` if all of its cells are empty.
ArrowTypePtr InferKeyType(const Column& column) {
  if (column.type() == ColumnType::kBoolean) return arrow::boolean();
  if (column.is_temporal()) return InferTemporalKeyType(column);
  bool has_value = false;
  for (size_t row = 0; row < column.size(); ++row) {
    const std::string cell = column.FormatCell(row);
    if (cell.empty()) continue;
    if (!IsCanonicalInteger(cell))
      return column.type() == ColumnType::kNumber ? arrow::float64() : arrow::utf8();
    has_value = true;
  }
  return has_value ? arrow::int64() : arrow::null();
}

ArrowTypePtr DecodeDictionaryType(const ArrowTypePtr& type) {
  return type->id() == arrow::Type::DICTIONARY
             ? static_cast<const arrow::DictionaryType&>(*type).value_type()
             : type;
}

/// Returns a type that holds the values of both types, which is `utf8` if no other does.
ArrowTypePtr MergeKeyTypes(const ArrowTypePtr& first, const ArrowTypePtr& second) {
  if (first->Equals(second) || second->id() == arrow::Type::NA) return first;
  if (first->id() == arrow::Type::NA) return second;
  const auto merged = arrow::field("", DecodeDictionaryType(first))
                          ->MergeWith(arrow::field("", DecodeDictionaryType(second)),
                                      arrow::Field::MergeOptions::Permissive());
  return merged.ok() ? (*merged)->type() : arrow::utf8();
}

}  // namespace

KeyExtractor::KeyExtractor(std::vector<std::string> names, std::string flag, OutputFormat format)
    : names_(std::move(names)), flag_(std::move(flag)), format_(format) {}

void KeyExtractor::InferTypes(std::span<const DatasetFile> files, const ReadOptions& options) {
  if (format_ == OutputFormat::kCsv || names_.empty() ||
      std::ranges::any_of(files, &DatasetFile::is_pipe))
    return;
  const auto is_text = [](const Key& key) { return key.type->id() == arrow::Type::STRING; };
  for (const DatasetFile& file : files) {
    DatasetFileReader reader(file, {.options = options, .key_names = names_});
    while (std::optional<Table> chunk = reader.Next()) {
      chunk->AddOmittedColumns(names_);
      MergeTypes(*chunk, &reader);
      // All chunks of a Parquet file have the same types.
      if (reader.is_columnar() || std::ranges::all_of(keys_, is_text)) break;
    }
  }
}

void KeyExtractor::InferTypes(const Table& table) {
  if (format_ == OutputFormat::kParquet) MergeTypes(table, nullptr);
}

std::vector<KeyColumn> KeyExtractor::Extract(const Table& chunk, const FileReader* reader) {
  ResolveNames(chunk, reader);
  std::vector<KeyColumn> columns;
  for (Key& key : keys_) {
    const Source source = FindSource(key, chunk, reader);
    if (!key.type && source.array && format_ == OutputFormat::kParquet)
      key.type = source.array->type();
    if (!key.type || key.type->id() == arrow::Type::NA) key.type = arrow::utf8();
    columns.push_back({key.name, Convert(key, source, chunk)});
  }
  return columns;
}

void KeyExtractor::ResolveNames(const Table& chunk, const FileReader* reader) {
  if (!keys_.empty()) return;
  for (const std::string& name : names_) {
    const Column* const column = chunk.FindColumns({&name, 1}).front();
    std::vector<std::string> field_names = chunk.GetColumnNames();
    std::erase_if(field_names, [&](const auto& field) { return !IsNestedName(field, name); });
    // In JSON, an object that is null in some rows also has an empty column of its own.
    const bool is_nested =
        !field_names.empty() && (column == nullptr || InferKeyType(*column) == arrow::null());
    if (!is_nested) {
      keys_.push_back({chunk.RequireColumn(name, "named in " + flag_).name()});
    } else if (format_ == OutputFormat::kParquet && reader != nullptr &&
               reader->FindKeyArray(name)) {
      keys_.push_back({name});
    } else {
      for (const std::string& field_name : field_names) keys_.push_back({field_name});
    }
  }
}

KeyExtractor::Source KeyExtractor::FindSource(const Key& key, const Table& chunk,
                                              const FileReader* reader) const {
  Source source{chunk.FindColumns({&key.name, 1}).front()};
  if (reader != nullptr)
    source.array =
        reader->FindKeyArray(source.column != nullptr ? source.column->name() : key.name);
  if (source.column == nullptr && !source.array)
    chunk.ThrowMissingColumn(key.name, "named in " + flag_);
  return source;
}

void KeyExtractor::MergeTypes(const Table& chunk, const FileReader* reader) {
  ResolveNames(chunk, reader);
  for (Key& key : keys_) {
    const Source source = FindSource(key, chunk, reader);
    const ArrowTypePtr type = source.array ? source.array->type() : InferKeyType(*source.column);
    key.type = key.type ? MergeKeyTypes(key.type, type) : type;
  }
}

std::shared_ptr<arrow::Array> KeyExtractor::Convert(const Key& key, const Source& source,
                                                    const Table& chunk) const {
  std::shared_ptr<arrow::Array> array = source.array;
  if (format_ == OutputFormat::kParquet && array && array->type()->Equals(key.type)) return array;
  const bool is_formatted = source.column != nullptr && (format_ == OutputFormat::kCsv ||
                                                         key.type->id() == arrow::Type::STRING);
  if (!array || is_formatted) {
    array = BuildStringArray(chunk.row_count(), [&](size_t row) {
      std::string cell = source.column->FormatCell(row);
      if (source.array && cell.contains(kOpaqueCell) &&
          !arrow::is_string(source.array->type_id())) {
        ThrowInputError("{}: {} cannot print the type {}; write the output as Parquet",
                        chunk.FormatCellLocation(row, *source.column), flag_,
                        MakePrintable(source.array->type()->ToString()));
      }
      return cell;
    });
  }
  if (array->type()->Equals(key.type)) return array;
  if (array->null_count() == array->length())
    return GetOutputValue(arrow::MakeArrayOfNull(key.type, array->length()));
  auto converted = arrow::compute::Cast(*array, key.type);
  if (converted.ok()) return *std::move(converted);
  ThrowInputError("{}: {} cannot convert the column {} to {}, its type in the other files: {}",
                  chunk.DescribeSources(), flag_, Quote(key.name),
                  MakePrintable(key.type->ToString()), MakePrintable(converted.status().message()));
}

std::vector<KeyColumn> SliceKeys(std::span<const KeyColumn> keys, size_t first_row,
                                 size_t row_count) {
  std::vector<KeyColumn> slices;
  for (const auto& [name, values] : keys) {
    slices.push_back(
        {name, values->Slice(static_cast<int64_t>(first_row), static_cast<int64_t>(row_count))});
  }
  return slices;
}

}  // namespace adagrow
