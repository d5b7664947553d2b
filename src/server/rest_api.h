// Routing and dispatch for TensorFlow Serving's REST API, independent of the socket layer.
#pragma once

#include <semaphore>

#include "server/model_versions.h"
#include "server/prometheus_metrics.h"

namespace adagrow {

struct HttpRequest {
  std::string_view method;
  std::string_view path;  ///< Percent-decoded.
  std::string_view host;  ///< The value of the Host header.
  /// Called at most once, and only for endpoints that take a body.
  std::function<std::string()> read_body;
};

struct HttpResponse {
  int status = 200;
  std::string body;
  const char* content_type = "application/json";
  const char* allowed_methods = nullptr;  ///< The Allow header. Set only with status 405.
};

[[nodiscard]] HttpResponse MakeErrorResponse(int status, std::string_view message);

/// Maps HTTP requests to responses. Thread-safe.
class RestApi {
 public:
  RestApi(const std::filesystem::path& path, const ServeOptions& options);

  /// Handles one request and records its metrics. Exceptions become error responses.
  [[nodiscard]] HttpResponse HandleRequest(const HttpRequest& request);

  [[nodiscard]] const std::string& name() const { return model_names_.front(); }
  ModelVersions& versions() { return versions_; }

 private:
  struct Route;

  void ValidateHost(std::string_view header) const;
  [[nodiscard]] std::vector<ModelVersions::ModelPointer> SelectVersions(const Route& route) const;
  [[nodiscard]] HttpResponse DispatchRequest(const Route& route, const HttpRequest& request,
                                             size_t& row_count);

  std::vector<std::string> model_names_;
  std::optional<std::vector<std::string>> allowed_hosts_;  ///< Unset if every host is allowed.
  ModelVersions versions_;
  ServerMetrics metrics_;
  /// Limits concurrent large requests to the thread count. More would use memory and be no faster.
  std::counting_semaphore<> large_request_semaphore_;
};

}  // namespace adagrow
