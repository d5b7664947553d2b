#include <unordered_map>

#include "adagrow/limits.h"
#include "readers/file_reader.h"
#include "support/json.h"
#include "support/json_normalization.h"
#include "support/text.h"
#include "support/throw_input_error.h"
#include "table/arrow_conversion.h"
#include "table/nested_columns.h"
#include "table/text_encoding.h"

namespace adagrow {
namespace {

/// SAX handler that builds text columns from one JSON object per row. nlohmann/json dictates the
/// names of the event methods.
class JsonColumnBuilder {
 public:
  using Parser = nlohmann::json;

  [[nodiscard]] size_t row_count() const { return row_count_; }
  [[nodiscard]] size_t column_count() const { return columns_.size(); }

  void AddRow(std::string_view object) {
    Parser::sax_parse(object, this);
    ++row_count_;
  }

  /// Returns the accumulated rows, and keeps the column names for the next chunk.
  std::vector<Column> ExtractColumns() {
    std::vector<Column> finished_columns;
    finished_columns.reserve(columns_.size());
    for (Column& column : columns_) {
      while (column.size() < row_count_) column.Append("");
      finished_columns.push_back(std::exchange(column, Column(column.name())));
    }
    row_count_ = 0;
    return finished_columns;
  }

  bool null() { return AddCell(""); }
  bool boolean(bool value) { return AddCell(value ? "true" : "false"); }
  bool number_integer(int64_t value) { return AddCell(fmt::to_string(value)); }
  bool number_unsigned(uint64_t value) { return AddCell(fmt::to_string(value)); }
  bool number_float(double /*value*/, const std::string& text) { return AddCell(text); }
  bool string(const std::string& text) { return AddCell(text); }
  static bool binary(const Parser::binary_t& /*bytes*/) { return false; }

  bool start_object(size_t /*size*/) {
    if (array_depth_ > 0) return true;
    key_path_ = prefix_lengths_.empty() ? "" : JoinNestedName(key_path_, "");
    prefix_lengths_.push_back(key_path_.size());
    return true;
  }
  bool key(const std::string& name) {
    if (array_depth_ == 0) key_path_.erase(prefix_lengths_.back()) += name;
    return true;
  }
  bool end_object() {
    if (array_depth_ == 0) prefix_lengths_.pop_back();
    return true;
  }
  bool start_array(size_t /*size*/) {
    if (array_depth_++ == 0) list_cell_.clear();
    return true;
  }
  bool end_array() {
    if (--array_depth_ > 0) return true;
    return AddCell(std::string_view(list_cell_).substr(list_cell_.empty() ? 0 : 1));
  }
  static bool parse_error(size_t /*offset*/, const std::string& /*token*/,
                          const Parser::exception& error) {
    throw InputError(FormatJsonError(error));
  }

 private:
  bool AddCell(std::string_view cell) {
    if (array_depth_ > 0) {
      list_cell_.append(1, kListSeparator) += cell;
      return true;
    }
    const auto [entry, inserted] = column_indices_.try_emplace(key_path_, columns_.size());
    if (inserted) {
      columns_.emplace_back(key_path_);
      ValidateColumnCount(columns_.size(), "including this row, the file");
    }
    Column& column = columns_[entry->second];
    if (column.size() > row_count_) ThrowInputError("duplicate key {}", Quote(key_path_));
    while (column.size() < row_count_) column.Append("");
    column.Append(cell);
    return true;
  }

  std::vector<Column> columns_;
  std::unordered_map<std::string, size_t> column_indices_;
  size_t row_count_ = 0;
  std::string key_path_;                ///< Keys of the current value, joined by dots.
  std::vector<size_t> prefix_lengths_;  ///< For each open object, its prefix length in `key_path_`.
  size_t array_depth_ = 0;              ///< Number of open arrays.
  std::string list_cell_;
};

/// Reads one JSON object per row, from JSON Lines or from a single top-level array.
class JsonReader final : public FileReader {
 public:
  JsonReader(ByteSource source, ReadRequest request)
      : source_(std::move(source)), request_(std::move(request)) {
    if (ReadNextBlock() && buffer_.starts_with(kByteOrderMark))
      consumed_bytes_ = kByteOrderMark.size();
    in_top_level_array_ = SkipSeparators() == '[';
    consumed_bytes_ += in_top_level_array_ ? 1 : 0;
  }

  std::optional<Table> Next() override {
    const size_t first_row = next_row_;
    try {
      for (size_t chunk_bytes = 0;
           builder_.row_count() < request_.GetMaxChunkRows(builder_.column_count()) &&
           chunk_bytes < request_.GetMaxChunkBytes();
           ++next_row_) {
        const std::string_view object = ReadNextObject();
        if (object.empty()) break;
        chunk_bytes += object.size();
        if ((builder_.row_count() + 1) * builder_.column_count() > max_cell_count_)
          throw InputError(FormatCellLimitError(max_cell_count_));
        builder_.AddRow(NormalizeJson(ToUtf8(object)).text);
      }
    } catch (const InputError& error) {
      ThrowInputError("{}, row {}: {}", MakePrintable(request_.path), next_row_ + 1, error.what());
    }
    if (builder_.column_count() == 0)
      ThrowInputError("{} has no values; each row must be an object with keys",
                      MakePrintable(request_.path));
    if (next_row_ == first_row) return {};
    return Table(builder_.ExtractColumns(),
                 {.name = request_.path,
                  .decimal_mark = request_.options.decimal_mark.value_or(DecimalMark::kPoint),
                  .first_row = first_row});
  }

  [[nodiscard]] std::optional<ReadCursor> Tell() const override { return {}; }
  void Seek(const ReadCursor& /*cursor*/) override {}

 private:
  bool ReadNextBlock() {
    const std::string block = source_.read();
    buffer_.erase(0, std::exchange(consumed_bytes_, 0)) += block;
    return !block.empty();
  }

  /// Skips whitespace and commas. Returns the next character without consuming it, if there is one.
  std::optional<char> SkipSeparators() {
    do {
      consumed_bytes_ =
          std::min(buffer_.find_first_not_of(" \t\r\n,", consumed_bytes_), buffer_.size());
    } while (consumed_bytes_ == buffer_.size() && ReadNextBlock());
    return consumed_bytes_ < buffer_.size() ? std::optional(buffer_[consumed_bytes_])
                                            : std::nullopt;
  }

  /// Returns the next object, or an empty view at the end. The view is valid until the next call.
  std::string_view ReadNextObject() {
    std::optional<char> first_character = SkipSeparators();
    if (in_top_level_array_ && first_character == ']') {
      in_top_level_array_ = false;
      ++consumed_bytes_;
      first_character = SkipSeparators();
    }
    if (!first_character && !in_top_level_array_) return {};
    if (first_character && first_character != '{') {
      ThrowInputError("expected a JSON object, such as {{\"age\": 31}}; got {}",
                      Quote(ToUtf8({&*first_character, 1})));
    }
    size_t object_size = 0;
    while ((object_size = GetJsonObjectSize(std::string_view(buffer_).substr(consumed_bytes_))) ==
           0) {
      if (buffer_.size() - consumed_bytes_ > limits::kMaxRowBytes)
        ThrowInputError("the JSON object exceeds the limit of 8 MiB, or is never closed");
      if (!ReadNextBlock())
        ThrowInputError("the JSON object is never closed, or the file is truncated");
    }
    return std::string_view(buffer_).substr(
        std::exchange(consumed_bytes_, consumed_bytes_ + object_size), object_size);
  }

  ByteSource source_;
  ReadRequest request_;
  std::string buffer_;
  size_t consumed_bytes_ = 0;
  bool in_top_level_array_ = false;
  JsonColumnBuilder builder_;
  size_t next_row_ = 0;
  size_t max_cell_count_ = GetMaxCellCount();
};

}  // namespace

bool StartsWithJsonRows(std::string_view text) {
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  text = Trim(text);
  if (text.starts_with('[')) text = Trim(text.substr(1));
  return text.starts_with('{') && Trim(text.substr(1)).find_first_of("\"}") == 0;
}

std::unique_ptr<FileReader> OpenJsonReader(ByteSource source, ReadRequest request) {
  return std::make_unique<JsonReader>(std::move(source), std::move(request));
}

}  // namespace adagrow
