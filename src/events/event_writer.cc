#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <system_error>

#include "adagrow/events.h"
#include "event.pb.h"
#include "events/event_files.h"
#include "support/file_system.h"
#include "support/files.h"
#include "support/record_frame.h"

namespace adagrow {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kEventFileExtension = ".adagrow";
constexpr double kFlushIntervalSeconds = 2;
constexpr size_t kFlushThresholdBytes = size_t{64} << 10;
constexpr size_t kMaxUploadBytes = size_t{1} << 20;
constexpr size_t kMaxHistogramBuckets = 30;

template <class Number>
std::string EncodeNumber(Number number) {
  const auto bytes = std::bit_cast<std::array<char, sizeof number>>(number);
  return {bytes.begin(), bytes.end()};
}

void AppendRecord(std::string& buffer, std::string_view payload) {
  const std::string length = EncodeNumber<record_frame::Length>(payload.size());
  for (const std::string_view part : {std::string_view(length), payload}) {
    buffer += part;
    buffer += EncodeNumber(record_frame::ComputeMaskedCrc(part));
  }
}

wire::Event CreateEvent(const TimeSource& time_source, int64_t step) {
  wire::Event event;
  event.set_wall_time(time_source.GetUnixTime());
  event.set_step(step);
  return event;
}

wire::Value& AddValue(wire::Event& event, std::string_view tag) {
  wire::Value& value = *event.mutable_summary()->add_value();
  value.set_tag(tag);
  return value;
}

/// The file name ends with the current microsecond, or the next unused number. Names therefore sort
/// in creation order, and a reader cannot mistake a new file for one that was just deleted.
fs::path CreateEventFile(const fs::path& directory, const TimeSource& time_source) {
  CreateDirectories(directory);
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  const double now = time_source.GetUnixTime();
  const auto seconds = static_cast<int64_t>(now);
  for (auto suffix = static_cast<int64_t>(1e6 * (now - std::floor(now)));; ++suffix) {
    fs::path file = directory / fmt::format("{}{:010}.{}.{:06}{}", kEventFilePrefix, seconds,
                                            host.data(), suffix, kEventFileExtension);
    if (IsUri(file)) {
      if (!PathExists(file)) return file;
      continue;
    }
    try {
      const FileDescriptor created(file, O_WRONLY | O_CREAT | O_EXCL);
      return file;
    } catch (const std::system_error& error) {
      if (error.code() != std::errc::file_exists) throw;
    }
  }
}

void FillHistogram(std::vector<double> values, wire::Histogram& histogram) {
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
  if (values.empty()) return;
  std::ranges::sort(values);
  histogram.set_min(values.front());
  histogram.set_max(values.back());
  histogram.set_num(static_cast<double>(values.size()));
  for (const double value : values) {
    histogram.set_sum(histogram.sum() + value);
    histogram.set_sum_squares(histogram.sum_squares() + (value * value));
  }
  const size_t bucket_count = std::min(kMaxHistogramBuckets, values.size());
  auto bucket_begin = values.begin();
  for (size_t i = 1; bucket_begin != values.end(); ++i) {
    const double fraction = static_cast<double>(i) / static_cast<double>(bucket_count);
    const double limit = std::lerp(values.front(), values.back(), fraction);
    const auto bucket_end = std::upper_bound(bucket_begin, values.end(), limit);
    histogram.add_bucket_limit(limit);
    histogram.add_bucket(static_cast<double>(bucket_end - bucket_begin));
    bucket_begin = bucket_end;
  }
}

}  // namespace

EventWriter::~EventWriter() {
  try {
    Flush();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): call Flush to see errors.
  }
}

EventWriter::EventWriter(EventWriter&& other) noexcept
    : directory_(std::move(other.directory_)),
      time_source_(other.time_source_),
      file_(std::move(other.file_)),
      uploaded_records_(std::move(other.uploaded_records_)),
      pending_records_(std::exchange(other.pending_records_, {})),
      last_flush_time_(other.last_flush_time_) {}

void EventWriter::AddScalars(int64_t step, const Metrics& scalars) {
  if (scalars.empty()) return;
  wire::Event event = CreateEvent(*time_source_, step);
  for (const auto& [tag, value] : scalars) {
    AddValue(event, tag).set_simple_value(static_cast<float>(value));
  }
  AddRecord(event.SerializeAsString());
}

void EventWriter::AddHistogram(int64_t step, std::string_view tag, std::span<const double> values) {
  wire::Event event = CreateEvent(*time_source_, step);
  FillHistogram({values.begin(), values.end()}, *AddValue(event, tag).mutable_histo());
  AddRecord(event.SerializeAsString());
}

void EventWriter::AddText(int64_t step, std::string_view tag, std::string_view text) {
  wire::Event event = CreateEvent(*time_source_, step);
  wire::Value& value = AddValue(event, tag);
  value.mutable_metadata()->mutable_plugin_data()->set_plugin_name("text");
  value.mutable_tensor()->set_dtype(wire::Tensor::STRING);
  value.mutable_tensor()->add_string_val(text);
  AddRecord(event.SerializeAsString());
}

void EventWriter::DiscardAfter(int64_t step) {
  wire::Event event = CreateEvent(*time_source_, step + 1);
  event.mutable_session_log()->set_status(wire::SessionLog::START);
  AddRecord(event.SerializeAsString());
  Flush();
}

void EventWriter::AddRecord(std::string_view payload) {
  AppendRecord(pending_records_, payload);
  if (!last_flush_time_ ||
      time_source_->GetMonotonicTime() >= *last_flush_time_ + kFlushIntervalSeconds ||
      pending_records_.size() >= kFlushThresholdBytes) {
    Flush();
  }
}

void EventWriter::Flush() {
  if (pending_records_.empty()) return;
  std::string header;
  if (file_.empty() || uploaded_records_.size() >= kMaxUploadBytes) {
    uploaded_records_.clear();
    file_ = CreateEventFile(directory_, *time_source_);
    wire::Event event = CreateEvent(*time_source_, 0);
    event.set_file_version("brain.Event:2");
    AppendRecord(header, event.SerializeAsString());
  }
  try {
    if (IsUri(file_)) {
      uploaded_records_ += header + pending_records_;
      WriteAtomically(file_, uploaded_records_);
    } else {
      AppendToFile(file_, header + pending_records_);
    }
  } catch (const std::system_error&) {
    file_.clear();  // It may now end in a partial record, so later events go to a new file.
    throw;
  }
  pending_records_.clear();
  last_flush_time_ = time_source_->GetMonotonicTime();
}

void RemoveEventFiles(const fs::path& directory) {
  for (const auto& [path, is_directory] : ListDirectoryEntries(directory, Recursive::kYes)) {
    if (IsEventFile(path) && path.extension() == kEventFileExtension && !is_directory)
      RemoveFile(path);
  }
}

}  // namespace adagrow
