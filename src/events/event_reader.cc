#include <fmt/format.h>

#include <istream>
#include <set>

#include "adagrow/events.h"
#include "event.pb.h"
#include "events/eval_metrics_reader.h"
#include "events/event_files.h"
#include "support/file_system.h"
#include "support/record_frame.h"
#include "support/text.h"

namespace adagrow {
namespace {

namespace fs = std::filesystem;
using record_frame::Checksum;
using record_frame::GetVerifiedBytes;
using record_frame::kFrameBytes;
using record_frame::Length;

/// A larger record holds a graph or a video, and is skipped without being read.
constexpr uint64_t kMaxEventPayloadBytes = uint64_t{64} << 20;

/// Reads `size` bytes and their checksum. Returns nullopt if the checksum is wrong or missing.
std::optional<std::string> ReadChecksummedBytes(std::istream& stream, uint64_t size) {
  std::string bytes(size + sizeof(Checksum), '\0');
  if (!stream.read(bytes.data(), std::ssize(bytes)) || !GetVerifiedBytes(bytes, size))
    return std::nullopt;
  bytes.resize(size);
  return bytes;
}

/// Returns a tensor's elements, which are stored either in `typed_values` or in `raw_bytes`.
template <class List>
std::vector<double> DecodeTensorValues(const List& typed_values, std::string_view raw_bytes) {
  using Number = List::value_type;
  std::vector<double> numbers(typed_values.begin(), typed_values.end());
  for (size_t offset = 0; offset + sizeof(Number) <= raw_bytes.size(); offset += sizeof(Number)) {
    numbers.push_back(static_cast<double>(record_frame::ReadNumber<Number>(raw_bytes, offset)));
  }
  return numbers;
}

std::vector<double> DecodeTensorValues(const wire::Tensor& tensor) {
  switch (tensor.dtype()) {
    case wire::Tensor::FLOAT:
      return DecodeTensorValues(tensor.float_val(), tensor.tensor_content());
    case wire::Tensor::DOUBLE:
      return DecodeTensorValues(tensor.double_val(), tensor.tensor_content());
    case wire::Tensor::INT32:
      return DecodeTensorValues(tensor.int_val(), tensor.tensor_content());
    case wire::Tensor::INT64:
      return DecodeTensorValues(tensor.int64_val(), tensor.tensor_content());
    default:
      return {};
  }
}

/// `rows` is a row-major [bucket count, 3] tensor of (left edge, right edge, count).
Histogram DecodeHistogramTensor(const std::vector<double>& rows) {
  Histogram histogram;
  for (size_t i = 0; i + 3 <= rows.size(); i += 3) {
    histogram.min = rows[0];
    histogram.max = rows[i + 1];
    histogram.num += rows[i + 2];
    histogram.bucket_limit.push_back(rows[i + 1]);
    histogram.bucket.push_back(rows[i + 2]);
  }
  return histogram;
}

void AddTensorToEvent(const wire::Value& value, const std::string& plugin, Event& event) {
  const wire::Tensor& tensor = value.tensor();
  if (plugin == "histograms") {
    event.histograms[value.tag()] = DecodeHistogramTensor(DecodeTensorValues(tensor));
  } else if (plugin.empty() || plugin == "scalars" || plugin == "text") {
    if (tensor.string_val_size() == 1) event.texts[value.tag()] = tensor.string_val(0);
    if (const auto numbers = DecodeTensorValues(tensor); numbers.size() == 1) {
      event.scalars[value.tag()] = numbers.front();
    }
  }
}

Event DecodeEvent(const wire::Event& proto, std::map<std::string, std::string>& plugin_by_tag) {
  Event event{.wall_time = proto.wall_time(),
              .step = proto.step(),
              .is_restart = proto.session_log().status() == wire::SessionLog::START};
  for (const wire::Value& value : proto.summary().value()) {
    if (value.has_metadata())
      plugin_by_tag[value.tag()] = value.metadata().plugin_data().plugin_name();
    if (value.has_simple_value()) event.scalars[value.tag()] = value.simple_value();
    if (value.has_tensor()) AddTensorToEvent(value, plugin_by_tag[value.tag()], event);
    if (!value.has_histo()) continue;
    const wire::Histogram& histogram = value.histo();
    event.histograms[value.tag()] = {
        .min = histogram.min(),
        .max = histogram.max(),
        .num = histogram.num(),
        .sum = histogram.sum(),
        .sum_squares = histogram.sum_squares(),
        .bucket_limit = {histogram.bucket_limit().begin(), histogram.bucket_limit().end()},
        .bucket = {histogram.bucket().begin(), histogram.bucket().end()}};
  }
  return event;
}

}  // namespace

void EventFileReader::ReadNewEvents(const std::function<void(const Event&)>& visit) {
  const FileStatus status = GetFileStatus(file_);
  const uint64_t file_size = status.type == fs::file_type::regular ? status.size : 0;
  if (is_corrupt_ || file_size < offset_ + kFrameBytes) return;
  const std::unique_ptr<std::istream> owned_stream = OpenSeekableStream(file_);
  std::istream& stream = *owned_stream;
  stream.seekg(static_cast<std::streamoff>(offset_));
  while (file_size - offset_ >= kFrameBytes) {
    const std::optional<std::string> header = ReadChecksummedBytes(stream, sizeof(Length));
    if (!header) break;
    const auto length = record_frame::ReadNumber<Length>(*header, 0);
    if (length > file_size - offset_ - kFrameBytes) return;
    if (length > kMaxEventPayloadBytes) {
      offset_ += kFrameBytes + length;
      stream.seekg(static_cast<std::streamoff>(offset_));
      continue;
    }
    const std::optional<std::string> payload = ReadChecksummedBytes(stream, length);
    wire::Event proto;
    if (!payload || !proto.ParseFromString(*payload)) break;
    offset_ += kFrameBytes + length;
    visit(DecodeEvent(proto, plugin_by_tag_));
  }
  is_corrupt_ = stream.good() && file_size - offset_ >= kFrameBytes;
}

bool IsEventFile(const fs::path& path) {
  return path.filename().native().starts_with(kEventFilePrefix);
}

const EvalHistory& EvalMetricsReader::Update(const WarningCallback& warn) {
  for (const DirectoryEntry& entry : ListDirectoryEntries(directory_)) {
    if (IsEventFile(entry.path)) file_readers_.try_emplace(entry.path, entry.path);
  }
  for (auto& [path, file] : file_readers_) {
    if (file.is_corrupt()) continue;
    file.ReadNewEvents([&](const Event& event) {
      if (event.is_restart) history_.erase(history_.lower_bound(event.step), history_.end());
      for (const auto& [tag, value] : event.scalars) history_[event.step][tag] = value;
    });
    if (file.is_corrupt() && warn) {
      warn(fmt::format("event file {} is corrupt at byte {}; ignoring the rest of the file",
                       MakePrintable(path.string()), file.offset()));
    }
  }
  return history_;
}

EvalHistory ReadEvalMetrics(const fs::path& eval_dir) {
  return EvalMetricsReader(eval_dir).Update();
}

std::vector<std::string> GetMetricNames(const EvalHistory& history) {
  std::set<std::string> names;
  for (const auto& [step, metrics] : history) {
    for (const auto& [name, value] : metrics) names.insert(name);
  }
  return {names.begin(), names.end()};
}

}  // namespace adagrow
