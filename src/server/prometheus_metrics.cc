#include "server/prometheus_metrics.h"

#include <fmt/format.h>

#include <algorithm>

namespace adagrow {

void ServerMetrics::RecordRequest(std::string_view endpoint, int status, size_t row_count,
                                  double seconds) {
  const auto bucket =
      std::ranges::lower_bound(kLatencyBucketBounds, seconds) - kLatencyBucketBounds.begin();
  const std::scoped_lock lock(mutex_);
  EndpointStats& stats = endpoints_[endpoint];
  ++stats.status_counts[status];
  ++stats.bucket_counts.at(static_cast<size_t>(bucket));
  stats.total_seconds += seconds;
  row_count_ += row_count;
}

std::string ServerMetrics::FormatPrometheusText(int64_t version, uint64_t failed_load_count) const {
  std::string text;
  const auto append_header = [&](std::string_view name, std::string_view type,
                                 std::string_view help) {
    text += fmt::format("# HELP adagrow_{0} {2}\n# TYPE adagrow_{0} {1}\n", name, type, help);
  };
  const auto append_scalar = [&](std::string_view name, auto type, auto help, auto value) {
    append_header(name, type, help);
    text += fmt::format("adagrow_{} {}\n", name, value);
  };
  const std::scoped_lock lock(mutex_);
  append_scalar("model_version", "gauge", "Latest model version being served.", version);
  append_scalar("failed_loads_total", "counter", "Number of failed model loads.",
                failed_load_count);
  append_scalar("rows_total", "counter", "Number of rows predicted.", row_count_);
  append_header("requests_total", "counter", "Number of requests handled.");
  for (const auto& [endpoint, stats] : endpoints_) {
    for (const auto& [status, count] : stats.status_counts)
      text += fmt::format("adagrow_requests_total{{api=\"{}\",code=\"{}\"}} {}\n", endpoint, status,
                          count);
  }
  append_header("request_seconds", "histogram",
                "Request latency, from headers received to response ready.");
  for (const auto& [endpoint, stats] : endpoints_) {
    uint64_t cumulative_count = 0;
    for (size_t i = 0; i < stats.bucket_counts.size(); ++i) {
      cumulative_count += stats.bucket_counts.at(i);
      text += fmt::format(
          "adagrow_request_seconds_bucket{{api=\"{}\",le=\"{}\"}} {}\n", endpoint,
          i < kLatencyBucketBounds.size() ? fmt::to_string(kLatencyBucketBounds.at(i)) : "+Inf",
          cumulative_count);
    }
    text += fmt::format("adagrow_request_seconds_sum{{api=\"{}\"}} {}\n", endpoint,
                        stats.total_seconds);
    text +=
        fmt::format("adagrow_request_seconds_count{{api=\"{}\"}} {}\n", endpoint, cumulative_count);
  }
  return text;
}

}  // namespace adagrow
