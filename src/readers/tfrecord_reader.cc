#include <fmt/format.h>

#include <cmath>
#include <map>

#include "adagrow/limits.h"
#include "example.pb.h"
#include "readers/file_reader.h"
#include "readers/sequence_example.h"
#include "support/record_frame.h"
#include "support/text.h"
#include "support/throw_input_error.h"
#include "table/arrow_conversion.h"
#include "table/column_builder.h"
#include "table/text_encoding.h"

namespace adagrow {
namespace {

/// Accumulates one feature.
class FeatureColumnBuilder {
 public:
  explicit FeatureColumnBuilder(const std::string& name) : builder_(name) {}

  /// Ignores repeated calls for the same `row`. The caller visits entries in reverse order, so the
  /// last duplicate key wins, as in a protobuf map.
  void SetCell(size_t row, const wire::Example::Feature& feature) {
    if (builder_.row_count() > row) return;
    PadWithMissing(row);
    const auto& floats = feature.floats().value();
    const auto& integers = feature.integers().value();
    const auto& texts = feature.texts().value();
    const bool is_list = floats.size() + integers.size() + texts.size() > 1;
    if (is_list) builder_.BeginList();
    for (const std::string& text : texts) builder_.AddText(ToUtf8(text));
    for (const float number : floats) builder_.AddNumber(WidenFloat(number));
    for (const int64_t integer : integers) builder_.AddInteger(integer);
    if (is_list) builder_.EndList();
  }

  Column Finish(size_t row_count) && {
    PadWithMissing(row_count);
    return std::move(builder_).Finish();
  }

 private:
  void PadWithMissing(size_t row_count) {
    while (builder_.row_count() < row_count) builder_.AddNumber(NAN);
  }

  ColumnBuilder builder_;
};

class TfRecordReader final : public FileReader {
 public:
  TfRecordReader(ByteSource source, ReadRequest request)
      : source_(std::move(source)), request_(std::move(request)) {}

  std::optional<Table> Next() override {
    std::map<std::string, FeatureColumnBuilder> features;
    const ReadCursor start = cursor_;
    size_t row_count = 0;
    for (; row_count < request_.GetMaxChunkRows(features.size()) &&
           cursor_.offset - start.offset < request_.GetMaxChunkBytes() && ParseNextRecord();
         ++row_count) {
      for (int i = example_.features().entry_size(); i-- > 0;) {
        const auto& entry = example_.features().entry(i);
        features.try_emplace(entry.name(), entry.name())
            .first->second.SetCell(row_count, entry.feature());
      }
      ValidateColumnCount(features.size(), request_.path);
    }
    if (row_count == 0) return {};
    std::vector<Column> columns;
    columns.reserve(features.size());
    for (auto& [name, builder] : features) columns.push_back(std::move(builder).Finish(row_count));
    if (columns.empty()) columns.emplace_back("", std::vector<double>(row_count, NAN));
    return Table(std::move(columns),
                 {.name = request_.path, .first_row = start.row, .omits_empty_columns = true});
  }

  [[nodiscard]] std::optional<ReadCursor> Tell() const override {
    return source_.seek ? std::optional(cursor_) : std::nullopt;
  }

  void Seek(const ReadCursor& cursor) override {
    source_.seek(cursor.offset);
    cursor_ = cursor;
    buffer_.clear();
    consumed_bytes_ = 0;
  }

 private:
  /// Returns the next `byte_count` bytes without consuming them, or fewer at the end of the file.
  std::string_view Peek(size_t byte_count) {
    while (buffer_.size() - consumed_bytes_ < byte_count) {
      const std::string block = source_.read();
      if (block.empty()) break;
      buffer_.erase(0, std::exchange(consumed_bytes_, 0));
      buffer_ += block;
    }
    return std::string_view(buffer_).substr(consumed_bytes_, byte_count);
  }

  [[noreturn]] void ThrowInvalidRecord(std::string_view reason) const {
    ThrowInputError("{}, record {} at byte {} {}; regenerate or exclude the file",
                    MakePrintable(request_.path), cursor_.row + 1, cursor_.offset, reason);
  }

  /// Parses the next record into `example_`. Returns false at the end of the file.
  bool ParseNextRecord() {
    using namespace record_frame;
    const std::string_view header = Peek(kHeaderBytes);
    if (header.empty()) return false;
    const std::optional<Length> length = ReadPayloadLength(header);
    if (!length)
      ThrowInvalidRecord(header.size() < kHeaderBytes ? "is truncated" : "fails its checksum");
    if (*length > limits::kMaxRowBytes)
      ThrowInvalidRecord(fmt::format("has {} bytes, which exceeds the limit of 8 MiB", *length));
    const std::string_view record = Peek(kFrameBytes + *length);
    if (record.size() < kFrameBytes + *length) {
      ThrowInvalidRecord(
          fmt::format("is truncated: it has {} of {} bytes", record.size(), kFrameBytes + *length));
    }
    const auto payload = GetVerifiedBytes(record.substr(kHeaderBytes), *length);
    if (!payload) ThrowInvalidRecord("fails its checksum");
    if (!example_.ParseFromString(*payload) ||
        (*length > 0 && !example_.has_features() && !example_.has_feature_lists()))
      ThrowInvalidRecord("is not a tf.train.Example");
    try {
      MergeFeatureLists(example_);
    } catch (const InputError& error) {
      ThrowInputError("{}, record {}: {}", MakePrintable(request_.path), cursor_.row + 1,
                      error.what());
    }
    consumed_bytes_ += record.size();
    cursor_.offset += record.size();
    ++cursor_.row;
    return true;
  }

  ByteSource source_;
  ReadRequest request_;
  ReadCursor cursor_;
  std::string buffer_;
  size_t consumed_bytes_ = 0;
  wire::Example example_;
};

}  // namespace

std::unique_ptr<FileReader> OpenTfRecordReader(ByteSource source, ReadRequest request) {
  return std::make_unique<TfRecordReader>(std::move(source), std::move(request));
}

}  // namespace adagrow
