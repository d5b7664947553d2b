// Fuzz targets for event files, TFRecord files and text tables.
#include <bit>
#include <cmath>

#include "adagrow/events.h"
#include "adagrow/table_reader.h"
#include "events/eval_metrics_reader.h"
#include "features/label_set.h"
#include "features/pipeline.h"
#include "support/record_frame.h"
#include "tests/fuzz/targets.h"

namespace adagrow::fuzz {
namespace {

/// Rewrites the records in `bytes` with valid lengths and checksums, so that the parser reaches
/// their payloads. The last record takes all remaining bytes.
std::string RepairRecordFrames(std::string_view bytes) {
  using namespace record_frame;
  std::string repaired;
  const auto add_number = [&](auto number) {
    const auto number_bytes = std::bit_cast<std::array<char, sizeof number>>(number);
    repaired.append(number_bytes.begin(), number_bytes.end());
  };
  while (bytes.size() >= kFrameBytes) {
    const Length remaining = bytes.size() - kFrameBytes;
    auto length = ReadNumber<Length>(bytes, 0);
    if (length > remaining || remaining - length < kFrameBytes) length = remaining;
    add_number(length);
    add_number(
        ComputeMaskedCrc(std::string_view(repaired).substr(repaired.size() - sizeof length)));
    repaired += bytes.substr(kHeaderBytes, length);
    add_number(ComputeMaskedCrc(bytes.substr(kHeaderBytes, length)));
    bytes.remove_prefix(kFrameBytes + length);
  }
  return repaired;
}

/// Checks that reading a file incrementally, while it grows, equals reading it in one pass.
void ReadEvents(std::string_view bytes) {
  constexpr std::string_view kName = "events.out.tfevents.1";
  EventFileReader incremental_reader(WriteScratchFile(kName, bytes.substr(0, bytes.size() / 2)));
  std::vector<int64_t> incremental_steps;
  std::vector<int64_t> all_steps;
  incremental_reader.ReadNewEvents(
      [&](const Event& event) { incremental_steps.push_back(event.step); });
  EventFileReader reader(WriteScratchFile(kName, bytes));
  incremental_reader.ReadNewEvents(
      [&](const Event& event) { incremental_steps.push_back(event.step); });
  reader.ReadNewEvents([&](const Event& event) { all_steps.push_back(event.step); });
  AssertTrue(incremental_steps == all_steps && incremental_reader.offset() == reader.offset(),
             "incremental reading returns the same events as one pass");
  std::ignore = GetMetricNames(ReadEvalMetrics(GetScratchDirectory()));
}

/// Fits the label encoder and the feature pipeline, with the first column as the label.
void FitPipelineOnTable(Table table, bool stream) {
  const DataOptions options{
      .label = table.columns().front().name(), .stream = stream, .threads = 1};
  TryRun([&] {
    Table table_copy = table;
    const LabelSet label = LabelSet::Fit(table_copy, options);
    std::ignore = label.Encode(table_copy);
  });
  FeaturePipeline pipeline;
  if (!TryRun([&] { pipeline = FeaturePipeline::Fit(table, options); })) return;
  if (stream) pipeline.FitHashedVocabularies(table, options, table.row_count());
  const Features features = pipeline.Transform(table, {}, 1);
  const auto is_finite = [](float value) { return std::isfinite(value); };
  AssertTrue(std::ranges::all_of(features.numeric.AsSpan(), is_finite) &&
                 std::ranges::all_of(features.bin_coordinates.AsSpan(), is_finite),
             "features are finite");
}

void ReadRows(std::string_view bytes) {
  if (bytes.starts_with("PAR1")) return;  // Parquet files are parsed by Arrow.
  const std::filesystem::path file = WriteScratchFile("rows", bytes);
  std::optional<Table> table;
  TryRun([&] { table = ReadTable({file}, {}, 1); });
  if (!table) return;
  size_t row_count = 0;
  const bool is_streamable = TryRun([&] {
    for (TableReader reader({file}); const auto chunk = reader.Next();)
      row_count += chunk->row_count();
  });
  AssertTrue(!is_streamable || row_count == table->row_count(),
             "the chunks have as many rows as the table");
  if (!table->columns().empty()) FitPipelineOnTable(*std::move(table), bytes.size() % 2 == 1);
}

}  // namespace

void FuzzEventFile(std::string_view bytes) {
  ReadEvents(bytes);
  ReadEvents(RepairRecordFrames(bytes));
}

void FuzzTfRecordFile(std::string_view bytes) {
  if (record_frame::ReadPayloadLength(bytes)) ReadRows(bytes);
  ReadRows(RepairRecordFrames(bytes));
}

void FuzzTextFile(std::string_view bytes) { ReadRows(bytes); }

}  // namespace adagrow::fuzz
