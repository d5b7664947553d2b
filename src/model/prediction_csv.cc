#include <arrow/array/array_binary.h>
#include <fmt/compile.h>

#include <algorithm>
#include <utility>

#include "model/prediction_writer.h"
#include "table/number_parser.h"

namespace adagrow {
namespace {

/// Returns `text` as a CSV cell: quoted if necessary, and escaped if a spreadsheet would evaluate
/// it as a formula.
std::string EscapeCsvCell(std::string text) {
  const bool is_formula = text.size() > 1 && text.find_first_of("=+-@\t\r") == 0 &&
                          !ParseNumber(text, DecimalMark::kPoint);
  if (is_formula) text.insert(0, "'");
  if (text.find_first_of(",;\t\"\r\n") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

/// Writes the cells of one head, each followed by a comma.
class HeadCsvWriter {
 public:
  explicit HeadCsvWriter(const HeadPredictions& head) : head_(head) {
    for (const std::string& name : head.columns) class_cells_.push_back(EscapeCsvCell(name));
  }

  void AppendRow(size_t row, std::string& csv) const {
    if (HasClasses(head_.task)) {
      csv += head_.task == Task::kMultilabel ? FormatClassList(row)
                                             : class_cells_[head_.GetPredictedClass(row)];
      csv += ',';
    }
    const auto out = std::back_inserter(csv);
    for (const double value : head_.values.AsView().GetRow(row)) {
      if (HasProbabilities(head_)) {
        fmt::format_to(out, FMT_COMPILE("{},"), static_cast<float>(value));
      } else {
        fmt::format_to(out, FMT_COMPILE("{},"), value);
      }
    }
  }

 private:
  [[nodiscard]] std::string FormatClassList(size_t row) const {
    std::string list;
    for (size_t c = 0; c < head_.columns.size(); ++c) {
      if (head_.decisions(row, c) != 0) list += (list.empty() ? "" : "|") + head_.columns[c];
    }
    return EscapeCsvCell(std::move(list));
  }

  const HeadPredictions& head_;
  std::vector<std::string> class_cells_;
};

void AppendExplanationRow(const Explanation& explanation, size_t row, std::string& csv) {
  const auto append = [&](double value) {
    fmt::format_to(std::back_inserter(csv), FMT_COMPILE("{},"), value);
  };
  for (size_t output = 0; output < explanation.outputs.size(); ++output) {
    if (explanation.outputs[output].is_logit) append(explanation.values(row, output));
    append(explanation.baselines(row, output));
    std::ranges::for_each(explanation.GetRowContributions(row).GetRow(output), append);
  }
}

class CsvPredictionWriter final : public PredictionWriter {
 public:
  explicit CsvPredictionWriter(WriteCallback write) : write_(std::move(write)) {}

  void Write(const PredictionBatch& batch) override {
    csv_.clear();
    if (column_count_ == 0) AppendHeader(batch);
    const std::vector<HeadCsvWriter> head_writers(batch.predictions.heads.begin(),
                                                  batch.predictions.heads.end());
    for (size_t row = 0; row < batch.row_count(); ++row) {
      for (const KeyColumn& key : batch.keys) {
        const auto& cells = static_cast<const arrow::StringArray&>(*key.values);
        csv_.append(EscapeCsvCell(cells.GetString(static_cast<int64_t>(row)))) += ',';
      }
      if (const std::optional<HeldOutRow> source = batch.GetSourceRow(row)) {
        if (batch.held_out_rows) csv_.append(fmt::to_string(source->fold)) += ',';
        for (const HeadCsvWriter& head_writer : head_writers)
          head_writer.AppendRow(source->row, csv_);
        if (batch.explanation != nullptr)
          AppendExplanationRow(*batch.explanation, source->row, csv_);
      } else {
        csv_.append(column_count_ - batch.keys.size(), ',');
      }
      csv_.back() = '\n';
    }
    write_(csv_);
  }

 private:
  void AppendHeader(const PredictionBatch& batch) {
    const std::vector<std::string> names = GetOutputColumnNames(batch);
    column_count_ = names.size();
    for (const std::string& name : names) csv_ += EscapeCsvCell(name) + ",";
    csv_.back() = '\n';
  }

  WriteCallback write_;
  std::string csv_;          ///< Retained between batches to reuse its capacity.
  size_t column_count_ = 0;  ///< 0 until the header is written.
};

}  // namespace

std::unique_ptr<PredictionWriter> MakeCsvPredictionWriter(WriteCallback write) {
  return std::make_unique<CsvPredictionWriter>(std::move(write));
}

std::string ToCsv(const Predictions& predictions) {
  std::string csv;
  if (predictions.heads.empty()) return csv;
  CsvPredictionWriter([&](std::string_view rows) { csv = rows; }).Write({predictions});
  return csv;
}

}  // namespace adagrow
