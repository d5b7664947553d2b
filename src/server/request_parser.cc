#include "server/request_parser.h"

#include <absl/strings/escaping.h>
#include <simdjson.h>

#include <cmath>
#include <deque>
#include <unordered_map>

#include "adagrow/limits.h"
#include "example.pb.h"
#include "readers/sequence_example.h"
#include "server/http_error.h"
#include "support/json.h"
#include "support/json_normalization.h"
#include "support/text.h"
#include "support/throw_input_error.h"
#include "table/nested_columns.h"
#include "table/text_encoding.h"

namespace adagrow {
namespace {

using JsonNode = simdjson::dom::element;
using OptionalJsonNode = std::optional<JsonNode>;

/// Parses JSON, and owns the documents that the returned nodes point into.
class JsonDocumentPool {
 public:
  JsonDocumentPool() { parser_.number_as_string(true); }

  JsonNode Parse(const std::string& text) try {
    JsonNode root;
    const auto error = parser_.parse_into_document(documents_.emplace_back(), text).get(root);
    if (error == simdjson::SUCCESS) return root;
    if (error == simdjson::MEMALLOC) throw std::bad_alloc();
    const auto unreached = nlohmann::json::parse(text);  // Throws with the error's location.
    ThrowInputError("request body is not valid JSON: {}", simdjson::error_message(error));
  } catch (const nlohmann::json::exception& error) {
    ThrowInputError("request body is not valid JSON: {}", FormatJsonError(error));
  }

 private:
  simdjson::dom::parser parser_;
  std::deque<simdjson::dom::document> documents_;
};

/// Returns the JSON type of `value` with its article, for error messages.
std::string_view DescribeJsonType(JsonNode value) {
  if (value.is_object()) return "an object";
  if (value.is_array()) return "a list";
  if (value.is_string()) return "a string";
  if (value.is_bool()) return "a Boolean";
  return value.is_null() ? "null" : "a number";
}

JsonNode ParseBody(std::string_view text, JsonDocumentPool& documents) {
  const NormalizedJson strict = NormalizeJson(text);
  if (strict.value_count > limits::kMaxRequestValues) {
    throw HttpError(
        HttpError::kContentTooLarge,
        fmt::format("request body has about {} values; the limit is {}; send fewer rows",
                    strict.value_count, limits::kMaxRequestValues));
  }
  const JsonNode body = documents.Parse(strict.text);
  if (!body.is_object())
    ThrowInputError("request body must be a JSON object; got {}", DescribeJsonType(body));
  return body;
}

OptionalJsonNode FindJsonField(JsonNode object, std::string_view name) {
  JsonNode value;
  return object[name].get(value) == simdjson::SUCCESS ? OptionalJsonNode(value) : std::nullopt;
}

/// Returns the field `name` if `value` is an object with no other key.
OptionalJsonNode FindSoleField(JsonNode value, std::string_view name) {
  if (!value.is_object() || simdjson::dom::object(value).size() != 1) return {};
  return FindJsonField(value, name);
}

bool IsBase64Object(JsonNode value) { return FindSoleField(value, "b64").has_value(); }

bool IsColumnMap(JsonNode value) { return value.is_object() && !IsBase64Object(value); }

/// Returns the length of a list. Any other value counts as a list of one element.
size_t GetListLength(JsonNode value) {
  return value.is_array() ? simdjson::dom::array(value).size() : 1;
}

template <class Visit>
void ForEachItem(JsonNode value, Visit visit) {
  if (!value.is_array()) return visit(0, value);
  for (size_t i = 0; const JsonNode item : simdjson::dom::array(value)) visit(i++, item);
}

std::optional<std::string> DecodeBase64Object(JsonNode value) {
  std::string bytes;
  std::string_view encoded;
  if (value["b64"].get(encoded) != simdjson::SUCCESS || !absl::Base64Unescape(encoded, &bytes))
    return {};
  return bytes;
}

/// Unwraps {"examples": ...} or {"inputs": ...}, the names of an Estimator's input of serialized
/// tf.train.Examples. Returns `object` unchanged if it has another form.
JsonNode UnwrapSerializedExamples(JsonNode object, std::span<const RequestColumn> columns) {
  for (const char* name : {"examples", "inputs"}) {
    const OptionalJsonNode wrapped =
        columns.size() > 1 ? FindSoleField(object, name) : std::nullopt;
    if (!wrapped) continue;
    bool all_bytes = true;
    ForEachItem(*wrapped,
                [&](size_t, JsonNode item) { all_bytes = all_bytes && IsBase64Object(item); });
    if (all_bytes) return *wrapped;
  }
  return object;
}

/// Converts a serialized tf.train.Example to a JSON object of lists. Returns nullopt if invalid.
std::optional<std::string> ConvertExampleToJson(JsonNode value) {
  wire::Example example;
  const std::optional<std::string> bytes = DecodeBase64Object(value);
  if (!bytes || !example.ParseFromString(*bytes)) return {};
  MergeFeatureLists(example);
  if (!example.has_features()) return {};
  auto row = nlohmann::json::object();
  for (const auto& entry : example.features().entry()) {
    auto& items = row[ToUtf8(entry.name())] = nlohmann::json::array();
    for (const std::string& text : entry.feature().texts().value()) items.push_back(ToUtf8(text));
    for (const int64_t integer : entry.feature().integers().value()) items.push_back(integer);
    // Use the float's shortest decimal form, as the TFRecord reader does.
    for (const float number : entry.feature().floats().value())
      items.push_back(fmt::to_string(number));
  }
  return row.dump();
}

/// Appends the non-list elements of `value`, at any nesting depth, to `out`.
void FlattenList(JsonNode value, std::vector<JsonNode>& out) {
  if (value.is_array()) {
    for (const JsonNode item : simdjson::dom::array(value)) FlattenList(item, out);
  } else {
    out.push_back(value);
  }
}

/// Matches an object's keys to columns. Keys that are in column order need no hash lookup.
class ColumnIndex {
 public:
  explicit ColumnIndex(std::span<const RequestColumn> columns) : columns_(columns) {}

  /// Sets `out[c]` for each column c that is a key of `object`, or of an object nested in it. Other
  /// keys are ignored.
  void Scatter(JsonNode object, std::span<OptionalJsonNode> out) {
    for (size_t next = 0; const auto [key, value] : simdjson::dom::object(object)) {
      if (next < columns_.size() && columns_[next].name == key) {
        out[next++] = value;
      } else if (const std::optional<size_t> column = ScatterValue(key, value, out)) {
        next = *column + 1;
      }
    }
  }

 private:
  /// Sets the column `name` and returns its index, or else sets the columns nested under `name`.
  std::optional<size_t> ScatterValue(std::string_view name, JsonNode value,
                                     std::span<OptionalJsonNode> out) {
    if (index_by_name_.empty()) IndexNames();
    if (const auto entry = index_by_name_.find(name); entry != index_by_name_.end()) {
      out[entry->second] = value;
      return entry->second;
    }
    const auto [first, last] = indices_by_parent_name_.equal_range(name);
    if (first != last && IsColumnMap(value)) {
      for (const auto [key, field] : simdjson::dom::object(value))
        ScatterValue(JoinNestedName(name, key), field, out);
    }
    for (auto entry = first; entry != last && value.is_null(); ++entry) {
      if (!out[entry->second]) out[entry->second] = value;
    }
    return {};
  }

  void IndexNames() {
    for (size_t c = 0; c < columns_.size(); ++c) {
      const std::string_view name = columns_[c].name;
      index_by_name_[name] = c;
      for (size_t size = 0; size < name.size(); ++size) {
        if (IsNestedName(name, name.substr(0, size)))
          indices_by_parent_name_.emplace(name.substr(0, size), c);
      }
    }
  }

  std::span<const RequestColumn> columns_;
  // Both are built lazily.
  std::unordered_map<std::string_view, size_t> index_by_name_;
  std::unordered_multimap<std::string_view, size_t> indices_by_parent_name_;
};

/// Collects the JSON node of each cell of a request, then converts the nodes to a Table.
class RequestTableBuilder {
 public:
  RequestTableBuilder(std::span<const RequestColumn> columns, std::string_view field,
                      size_t row_count, size_t max_rows)
      : columns_(columns),
        index_(columns),
        field_(field),
        row_count_(ValidateRowCount(row_count, max_rows)),
        cells_(row_count_ * columns.size()) {}

  /// Sets the column values that all rows share.
  void SetContext(JsonNode object) {
    context_.resize(columns_.size());
    index_.Scatter(object, context_);
  }

  void SetNamedRow(size_t row, JsonNode object) {
    if (!IsColumnMap(object))
      ThrowInputError("{}[{}] must be an object that maps column names to values; got {}", field_,
                      row, IsBase64Object(object) ? "a b64 value" : DescribeJsonType(object));
    index_.Scatter(object, GetRow(row));
    for (size_t c = 0; c < columns_.size(); ++c) {
      const std::string& name = columns_[c].name;
      const bool in_context = !context_.empty() && context_[c];
      if (GetRow(row)[c] && in_context)
        ThrowInputError("column {} is set both in context and in {}[{}]", Quote(name), field_, row);
      if (!GetRow(row)[c] && !in_context)
        ThrowInputError("{}[{}] is missing column {}; use null for a missing value", field_, row,
                        Quote(name));
      if (in_context) GetRow(row)[c] = context_[c];
    }
  }

  void SetRow(size_t row, JsonNode instance) {
    const JsonNode value = UnwrapSerializedExamples(instance, columns_);
    if (IsBase64Object(value) && columns_.size() > 1) {
      SetSerializedExampleRow(row, value);
    } else if (IsColumnMap(value)) {
      SetNamedRow(row, value);
    } else {
      SetPositionalRow(row, value);
    }
  }

  void SetPositionalRow(size_t row, JsonNode value) {
    items_.clear();
    FlattenList(value, items_);
    if (items_.size() != columns_.size()) {
      std::vector<std::string> names;
      for (const RequestColumn& column : columns_) names.push_back(column.name);
      ThrowInputError("{}[{}] has {}; expected {}, for the columns {}", field_, row,
                      FormatCount(items_.size(), "value"), columns_.size(), QuoteList(names));
    }
    std::ranges::copy(items_, GetRow(row).begin());
  }

  void SetColumn(size_t c, JsonNode values) {
    if (GetListLength(values) != row_count_) {
      ThrowInputError("{} has {} for column {}; expected {}, as for column {}", field_,
                      FormatCount(GetListLength(values), "value"), Quote(columns_[c].name),
                      row_count_, Quote(columns_[0].name));
    }
    ForEachItem(values, [&](size_t row, JsonNode value) { GetRow(row)[c] = value; });
  }

  [[nodiscard]] Table BuildTable() {
    std::vector<Column> columns;
    columns.reserve(columns_.size());
    for (size_t c = 0; c < columns_.size(); ++c) columns.push_back(BuildColumn(c));
    return Table(std::move(columns), std::string(field_));
  }

 private:
  std::span<OptionalJsonNode> GetRow(size_t row) {
    return std::span(cells_).subspan(row * columns_.size(), columns_.size());
  }

  [[nodiscard]] size_t ValidateRowCount(size_t row_count, size_t max_rows) const {
    if (row_count == 0) ThrowInputError("{} is empty; expected at least 1 row", field_);
    if (row_count <= max_rows) return row_count;
    throw HttpError(HttpError::kContentTooLarge,
                    fmt::format("{} has {} rows; the limit for this model is {}; send fewer rows",
                                field_, row_count, max_rows));
  }

  /// Features that the tf.train.Example omits become missing values.
  void SetSerializedExampleRow(size_t row, JsonNode value) {
    const std::optional<std::string> json = ConvertExampleToJson(value);
    if (!json) ThrowInputError("{}[{}]: b64 is not a serialized tf.train.Example", field_, row);
    index_.Scatter(example_documents_.Parse(*json), GetRow(row));
  }

  /// Returns one cell's values: none for null or an empty list. Valid until the next call.
  std::span<const JsonNode> GetCellItems(size_t row, size_t c) {
    items_.clear();
    if (const OptionalJsonNode& cell = GetRow(row)[c]) FlattenList(*cell, items_);
    if (items_.size() > 1 && !columns_[c].accepts_lists)
      ThrowInputError("{} has {} values; expected 1", FormatLocation(row, c), items_.size());
    if (items_.size() == 1 && items_.front().is_null()) items_.clear();
    return items_;
  }

  Column BuildColumn(size_t c) {
    std::vector<double> numbers;
    for (size_t row = 0; columns_[c].is_numeric && row < row_count_; ++row) {
      const auto items = GetCellItems(row, c);
      if (items.size() > 1 || (!items.empty() && !items.front().is_number())) break;
      numbers.push_back(items.empty() ? NAN : static_cast<double>(items.front()));
    }
    if (numbers.size() == row_count_) return {columns_[c].name, std::move(numbers)};
    Column column(columns_[c].name);
    for (size_t row = 0; row < row_count_; ++row) {
      std::string text;
      for (const JsonNode item : GetCellItems(row, c))
        text.append(FormatItem(item, row, c)) += kListSeparator;
      if (!text.empty()) text.pop_back();
      text_bytes_ += text.size();
      if (text_bytes_ > limits::kMaxRequestTextBytes) {
        throw HttpError(HttpError::kContentTooLarge,
                        fmt::format("{} has at least {} bytes of text, counting the context in "
                                    "every row; the limit is {}; send fewer rows",
                                    field_, text_bytes_, limits::kMaxRequestTextBytes));
      }
      column.Append(text);
    }
    return column;
  }

  [[nodiscard]] std::string FormatItem(JsonNode value, size_t row, size_t c) const {
    if (value.is_string()) return std::string(std::string_view(value));
    if (value.type() == simdjson::dom::element_type::DOUBLE)
      return fmt::format("{}", static_cast<double>(value));
    if (!value.is_object()) return value.is_null() ? "" : simdjson::minify(value);
    if (!IsBase64Object(value))
      ThrowInputError("{} is an object; expected a scalar or a b64 value", FormatLocation(row, c));
    std::optional<std::string> bytes = DecodeBase64Object(value);
    if (!bytes) ThrowInputError("{}: b64 is not valid Base64", FormatLocation(row, c));
    return ToUtf8(*bytes);
  }

  /// Formats a cell's location in the same way as `Table::Locate`.
  [[nodiscard]] std::string FormatLocation(size_t row, size_t c) const {
    return fmt::format("{}, row {}, column {}", field_, row + 1, Quote(columns_[c].name));
  }

  std::span<const RequestColumn> columns_;
  ColumnIndex index_;
  std::string_view field_;
  size_t row_count_;
  std::vector<OptionalJsonNode> cells_;
  std::vector<OptionalJsonNode> context_;
  std::vector<JsonNode> items_;
  JsonDocumentPool example_documents_;
  size_t text_bytes_ = 0;
};

Table ParseRowFormat(JsonNode rows, std::string_view field, std::span<const RequestColumn> columns,
                     size_t max_rows) {
  RequestTableBuilder cells(columns, field, GetListLength(rows), max_rows);
  ForEachItem(rows, [&](size_t row, JsonNode value) { cells.SetRow(row, value); });
  return cells.BuildTable();
}

Table ParseColumnFormat(JsonNode inputs, std::span<const RequestColumn> columns, size_t max_rows) {
  std::vector<OptionalJsonNode> column_values(columns.size());
  ColumnIndex(columns).Scatter(inputs, column_values);
  const auto get_values = [&](size_t c) {
    const OptionalJsonNode& values = column_values[c];
    if (!values)
      ThrowInputError("inputs is missing column {}; use null for each missing value",
                      Quote(columns[c].name));
    return *values;
  };
  RequestTableBuilder cells(columns, "inputs", GetListLength(get_values(0)), max_rows);
  for (size_t c = 0; c < columns.size(); ++c) cells.SetColumn(c, get_values(c));
  return cells.BuildTable();
}

Table ParseExamplesFormat(JsonNode body, std::span<const RequestColumn> columns, size_t max_rows) {
  const OptionalJsonNode examples = FindJsonField(body, "examples");
  const OptionalJsonNode context = FindJsonField(body, "context");
  if (!examples)
    ThrowInputError("request body is missing examples, a list with one object per row");
  if (!examples->is_array())
    ThrowInputError("examples must be a list with one object per row; got {}",
                    DescribeJsonType(*examples));
  if (context && !context->is_object())
    ThrowInputError("context must be an object; got {}", DescribeJsonType(*context));
  RequestTableBuilder cells(columns, "examples", GetListLength(*examples), max_rows);
  if (context) cells.SetContext(*context);
  ForEachItem(*examples, [&](size_t row, JsonNode example) { cells.SetNamedRow(row, example); });
  return cells.BuildTable();
}

}  // namespace

ParsedRequest ParseRequest(std::string_view body, bool has_examples,
                           std::span<const RequestColumn> columns, size_t max_rows) {
  JsonDocumentPool documents;
  const JsonNode parsed = ParseBody(body, documents);
  const OptionalJsonNode signature_name = FindJsonField(parsed, "signature_name");
  if (signature_name && !signature_name->is_string())
    ThrowInputError("signature_name must be a string; got {}", DescribeJsonType(*signature_name));
  const std::string signature(signature_name ? std::string_view(*signature_name) : "");
  if (has_examples)
    return {RequestFormat::kExamples, signature, ParseExamplesFormat(parsed, columns, max_rows)};
  const OptionalJsonNode instances = FindJsonField(parsed, "instances");
  const OptionalJsonNode inputs = FindJsonField(parsed, "inputs");
  if (instances && !inputs)
    return {RequestFormat::kInstances, signature,
            ParseRowFormat(*instances, "instances", columns, max_rows)};
  if (instances || !inputs)
    ThrowInputError(
        "request body must have either instances (row format) or inputs (column format); got {}",
        instances ? "both" : "neither");
  const JsonNode unwrapped = UnwrapSerializedExamples(*inputs, columns);
  return {RequestFormat::kInputs, signature,
          IsColumnMap(unwrapped) ? ParseColumnFormat(unwrapped, columns, max_rows)
                                 : ParseRowFormat(unwrapped, "inputs", columns, max_rows)};
}

}  // namespace adagrow
