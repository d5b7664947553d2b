// Writers and readers for TensorBoard event files.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "adagrow/hooks.h"
#include "adagrow/tensor.h"

namespace adagrow {

/// Writes a new event file in `directory`. Creates the directory and the file on the first flush,
/// keeps no file open, and never calls fsync. The Add* methods also flush if the last flush is more
/// than a few seconds old. A write failure throws std::system_error. In an object store, which
/// cannot append, each flush uploads the file again, and a new file begins after each MiB.
class EventWriter {
 public:
  explicit EventWriter(std::filesystem::path directory,
                       const TimeSource& time_source = GetSystemTimeSource())
      : directory_(std::move(directory)), time_source_(&time_source) {}
  /// Flushes pending events and ignores write errors.
  ~EventWriter();
  EventWriter(EventWriter&& other) noexcept;
  EventWriter& operator=(EventWriter&&) = delete;

  /// Writes all `scalars` as one event, in single precision.
  void AddScalars(int64_t step, const Metrics& scalars);
  /// Writes a histogram of the finite `values`, with at most 30 buckets.
  void AddHistogram(int64_t step, std::string_view tag, std::span<const double> values);
  void AddText(int64_t step, std::string_view tag, std::string_view text);
  /// Writes a restart marker: readers discard this directory's earlier events with a step greater
  /// than `step`, which an interrupted run wrote.
  void DiscardAfter(int64_t step);
  void Flush();

 private:
  void AddRecord(std::string_view payload);

  std::filesystem::path directory_;
  const TimeSource* time_source_;
  std::filesystem::path file_;
  std::string uploaded_records_;  ///< The content of `file_`, if it is an object.
  std::string pending_records_;
  std::optional<double> last_flush_time_;
};

struct Histogram {
  double min = 0;
  double max = 0;
  double num = 0;
  std::optional<double> sum;  ///< TensorFlow 2 stores neither `sum` nor `sum_squares`.
  std::optional<double> sum_squares;
  std::vector<double> bucket_limit;  ///< The upper edge of each bucket.
  std::vector<double> bucket;        ///< The value count of each bucket.
};

/// One record of an event file. Unsupported records, such as graphs and images, have empty maps.
struct Event {
  double wall_time = 0;
  int64_t step = 0;
  bool is_restart = false;  ///< Invalidates earlier events whose step is at least `step`.
  Metrics scalars;          ///< Includes scalars that are stored as tensors.
  std::map<std::string, std::string> texts;
  std::map<std::string, Histogram> histograms;
};

/// Incrementally reads one event file, to which another process may still be appending.
class EventFileReader {
 public:
  explicit EventFileReader(std::filesystem::path file) : file_(std::move(file)) {}

  /// Calls `visit` for each complete record that was appended since the last call.
  void ReadNewEvents(const std::function<void(const Event&)>& visit);
  /// The byte offset of the first unread record.
  [[nodiscard]] uint64_t offset() const { return offset_; }
  /// Whether the record at `offset()` is corrupt, in which case reading has stopped.
  [[nodiscard]] bool is_corrupt() const { return is_corrupt_; }

 private:
  std::filesystem::path file_;
  uint64_t offset_ = 0;
  bool is_corrupt_ = false;
  /// Only a tag's first value has to name its plugin.
  std::map<std::string, std::string> plugin_by_tag_;
};

/// Maps each global step to its scalar metrics.
using EvalHistory = std::map<int64_t, Metrics>;

[[nodiscard]] EvalHistory ReadEvalMetrics(const std::filesystem::path& eval_dir);

}  // namespace adagrow
