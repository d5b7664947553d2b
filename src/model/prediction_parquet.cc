#include <arrow/array/builder_nested.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/compute/cast.h>
#include <arrow/io/interfaces.h>
#include <arrow/record_batch.h>
#include <parquet/arrow/writer.h>

#include <algorithm>

#include "model/arrow_output.h"
#include "model/prediction_writer.h"
#include "support/text.h"

namespace adagrow {
namespace {

/// Returns `get_value(source row)` for each row of `batch`, or null for a row without a source.
template <class ArrowType>
std::shared_ptr<arrow::Array> BuildNumberArray(const PredictionBatch& batch, auto get_value) {
  arrow::NumericBuilder<ArrowType> builder(arrow::system_memory_pool());
  ValidateOutputStatus(builder.Reserve(static_cast<int64_t>(batch.row_count())));
  for (size_t row = 0; row < batch.row_count(); ++row) {
    if (const std::optional<HeldOutRow> source = batch.GetSourceRow(row)) {
      builder.UnsafeAppend(static_cast<ArrowType::c_type>(get_value(*source)));
    } else {
      builder.UnsafeAppendNull();
    }
  }
  return GetOutputValue(builder.Finish());
}

/// Classes are Booleans or integers if all their names are, so that they compare with the label.
std::shared_ptr<arrow::DataType> GetClassType(const HeadPredictions& head) {
  const auto is_boolean = [](const std::string& name) {
    return FoldCase(name) == "true" || FoldCase(name) == "false";
  };
  if (head.task == Task::kBinary && std::ranges::all_of(head.columns, is_boolean))
    return arrow::boolean();
  return std::ranges::all_of(head.columns, IsCanonicalInteger) ? arrow::int64() : arrow::utf8();
}

std::shared_ptr<arrow::Array> BuildClassArray(const PredictionBatch& batch,
                                              const HeadPredictions& head) {
  const auto names = BuildStringArray(batch.row_count(), [&](size_t row) {
    const std::optional<HeldOutRow> source = batch.GetSourceRow(row);
    return source ? std::string_view(head.columns[head.GetPredictedClass(source->row)]) : "";
  });
  return GetOutputValue(arrow::compute::Cast(*names, GetClassType(head)));
}

std::shared_ptr<arrow::Array> BuildClassListArray(const PredictionBatch& batch,
                                                  const HeadPredictions& head) {
  const auto names = std::make_shared<arrow::StringBuilder>(arrow::system_memory_pool());
  arrow::ListBuilder lists(arrow::system_memory_pool(), names);
  for (size_t row = 0; row < batch.row_count(); ++row) {
    const std::optional<HeldOutRow> source = batch.GetSourceRow(row);
    ValidateOutputStatus(lists.Append(source.has_value()));
    for (size_t c = 0; source && c < head.columns.size(); ++c) {
      if (head.decisions(source->row, c) != 0) ValidateOutputStatus(names->Append(head.columns[c]));
    }
  }
  return GetOutputValue(lists.Finish());
}

/// Returns the arrays of `batch`, in the order of `GetOutputColumnNames`.
arrow::ArrayVector BuildOutputArrays(const PredictionBatch& batch) {
  arrow::ArrayVector arrays;
  const auto add_column = [&](const Array2D<double>& values, size_t column, bool is_float32) {
    const auto get_value = [&](HeldOutRow source) { return values(source.row, column); };
    arrays.push_back(is_float32 ? BuildNumberArray<arrow::FloatType>(batch, get_value)
                                : BuildNumberArray<arrow::DoubleType>(batch, get_value));
  };
  for (const KeyColumn& key : batch.keys) arrays.push_back(key.values);
  if (batch.held_out_rows) {
    arrays.push_back(
        BuildNumberArray<arrow::Int32Type>(batch, [](HeldOutRow source) { return source.fold; }));
  }
  for (const HeadPredictions& head : batch.predictions.heads) {
    if (HasClasses(head.task)) {
      arrays.push_back(head.task == Task::kMultilabel ? BuildClassListArray(batch, head)
                                                      : BuildClassArray(batch, head));
    }
    for (size_t c = 0; c < head.columns.size(); ++c)
      add_column(head.values, c, HasProbabilities(head));
  }
  if (batch.explanation == nullptr) return arrays;
  const Explanation& explanation = *batch.explanation;
  for (size_t output = 0; output < explanation.outputs.size(); ++output) {
    if (explanation.outputs[output].is_logit) add_column(explanation.values, output, false);
    add_column(explanation.baselines, output, false);
    for (size_t c = 0; c < explanation.columns.size(); ++c)
      add_column(explanation.contributions, (output * explanation.columns.size()) + c, false);
  }
  return arrays;
}

/// Holds the bytes that Arrow writes, so that no exception of a callback passes through Arrow.
// NOLINTNEXTLINE(misc-multiple-inheritance): Arrow's base class uses multiple inheritance.
class PendingBytesStream final : public arrow::io::OutputStream {
 public:
  [[nodiscard]] std::string ExtractBytes() { return std::exchange(bytes_, {}); }

  using OutputStream::Write;
  arrow::Status Write(const void* data, int64_t byte_count) override {
    bytes_.append(static_cast<const char*>(data), static_cast<size_t>(byte_count));
    position_ += byte_count;
    return arrow::Status::OK();
  }
  arrow::Status Close() override { return arrow::Status::OK(); }
  [[nodiscard]] bool closed() const override { return false; }
  [[nodiscard]] arrow::Result<int64_t> Tell() const override { return position_; }

 private:
  std::string bytes_;
  int64_t position_ = 0;
};

class ParquetPredictionWriter final : public PredictionWriter {
 public:
  explicit ParquetPredictionWriter(WriteCallback write) : write_(std::move(write)) {}

  void Write(const PredictionBatch& batch) override {
    arrow::ArrayVector arrays = BuildOutputArrays(batch);
    if (!writer_) Open(GetOutputColumnNames(batch), arrays, batch.keys.size());
    ValidateOutputStatus(writer_->WriteRecordBatch(*arrow::RecordBatch::Make(
        writer_->schema(), static_cast<int64_t>(batch.row_count()), std::move(arrays))));
    write_(sink_->ExtractBytes());
  }

  void Finish() override {
    ValidateOutputStatus(writer_->Close());
    write_(sink_->ExtractBytes());
  }

 private:
  void Open(const std::vector<std::string>& names, const arrow::ArrayVector& arrays,
            size_t key_count) {
    constexpr size_t kMaxRowGroupCells = size_t{1} << 21;  // A row group is buffered in memory.
    parquet::WriterProperties::Builder properties;
    properties.memory_pool(arrow::system_memory_pool())
        ->compression(arrow::Compression::SNAPPY)
        ->enable_page_checksum()
        ->max_row_group_length(static_cast<int64_t>(
            std::clamp<size_t>(kMaxRowGroupCells / names.size(), 256, size_t{1} << 20)));
    arrow::FieldVector fields;
    for (size_t i = 0; i < names.size(); ++i) {
      fields.push_back(arrow::field(names[i], arrays[i]->type()));
      if (i >= key_count && arrow::is_floating(arrays[i]->type_id()))
        properties.disable_dictionary(names[i]);
    }
    // The stored Arrow schema restores what Parquet's types lack, such as time zones.
    writer_ = GetOutputValue(parquet::arrow::FileWriter::Open(
        *arrow::schema(std::move(fields)), arrow::system_memory_pool(), sink_, properties.build(),
        parquet::ArrowWriterProperties::Builder().store_schema()->build()));
  }

  WriteCallback write_;
  std::shared_ptr<PendingBytesStream> sink_ = std::make_shared<PendingBytesStream>();
  std::unique_ptr<parquet::arrow::FileWriter> writer_;
};

}  // namespace

std::unique_ptr<PredictionWriter> MakeParquetPredictionWriter(WriteCallback write) {
  return std::make_unique<ParquetPredictionWriter>(std::move(write));
}

}  // namespace adagrow
