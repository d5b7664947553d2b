// Request counters and latency histograms for the server's Prometheus endpoint.
#pragma once

#include <array>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

namespace adagrow {

/// Aggregates the status codes and latencies of requests by endpoint. Thread-safe.
class ServerMetrics {
 public:
  /// `endpoint` is kept as a view, so it must be a literal, never client input.
  void RecordRequest(std::string_view endpoint, int status, size_t row_count, double seconds);

  /// Returns all metrics in the Prometheus text exposition format.
  [[nodiscard]] std::string FormatPrometheusText(int64_t version, uint64_t failed_load_count) const;

 private:
  static constexpr std::array kLatencyBucketBounds = {5e-5, 1e-4,  2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3,
                                                      0.01, 0.025, 0.05,   0.1,  0.25, 1.0,    5.0};
  struct EndpointStats {
    std::map<int, uint64_t> status_counts;
    std::array<uint64_t, kLatencyBucketBounds.size() + 1> bucket_counts{};
    double total_seconds = 0;
  };

  mutable std::mutex mutex_;
  std::map<std::string_view, EndpointStats> endpoints_;
  uint64_t row_count_ = 0;
};

}  // namespace adagrow
