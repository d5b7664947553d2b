#include "server/rest_api.h"

#include "server/http_error.h"
#include "server/response_writer.h"
#include "support/base_name.h"
#include "support/digits.h"
#include "support/parallel.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

constexpr size_t kLargeRequestBytes = 16 << 10;

constexpr auto kRestMethods = std::to_array<std::pair<std::string_view, ExportKind>>(
    {{":predict", ExportKind::kPredict},
     {":classify", ExportKind::kClassification},
     {":regress", ExportKind::kRegression}});

bool ConsumePrefix(std::string_view& text, std::string_view prefix) {
  const bool matches = text.starts_with(prefix);
  if (matches) text.remove_prefix(prefix.size());
  return matches;
}

bool ConsumeSuffix(std::string_view& text, std::string_view suffix) {
  const bool matches = text.ends_with(suffix);
  if (matches) text.remove_suffix(suffix.size());
  return matches;
}

bool IsLoopback(std::string_view host) {
  return host == "localhost" || host == "::1" || host == "[::1]" ||
         (host.starts_with("127.") && host.find_first_not_of("0123456789.") == std::string::npos);
}

std::string NormalizeHost(std::string_view host) {
  std::string lower(host);
  std::ranges::transform(lower, lower.begin(), ToLowerAscii);
  return lower;
}

std::vector<std::string> GetModelNames(const std::filesystem::path& path,
                                       const std::string& name_override) {
  if (name_override.contains('/'))
    ThrowInputError("--name must not contain '/'; got {}", Quote(name_override));
  if (!name_override.empty()) return {name_override};
  return {GetBaseName(path), "model", "default"};
}

std::string FormatModelStatus(const std::vector<ModelVersions::ModelPointer>& models) {
  std::string entries;
  for (const auto& model : models) {
    entries += fmt::format(R"({}{{"version":"{}","state":"AVAILABLE",)"
                           R"("status":{{"error_code":"OK","error_message":""}}}})",
                           entries.empty() ? "" : ",", model->version());
  }
  return fmt::format("{{\"model_version_status\":[{}]}}\n", entries);
}

}  // namespace

struct RestApi::Route {
  explicit Route(std::string_view path) {
    if (path == "/health" || path == "/healthz") endpoint = "health";
    if (path == "/metrics" || path == "/monitoring/prometheus/metrics") endpoint = "metrics";
    if (!ConsumePrefix(path, "/v1/models/")) return;
    endpoint = ConsumeSuffix(path, "/metadata") ? "metadata" : "status";
    for (const auto& [suffix, kind] : kRestMethods) {
      if (endpoint != "status" || !ConsumeSuffix(path, suffix)) continue;
      endpoint = suffix.substr(1);
      method = kind;
    }
    model_name = path.substr(0, path.find('/'));
    path.remove_prefix(model_name.size());
    if (ConsumePrefix(path, "/versions/")) {
      version = path;
    } else if (ConsumePrefix(path, "/labels/")) {
      label = path;
    } else if (!path.empty()) {
      endpoint = "unknown";
    }
  }

  std::string_view endpoint = "unknown";
  std::optional<ExportKind> method;
  std::string_view model_name;
  std::optional<std::string_view> version;
  std::optional<std::string_view> label;
};

HttpResponse MakeErrorResponse(int status, std::string_view message) {
  return {.status = status, .body = fmt::format("{{\"error\":{}}}\n", FormatJsonString(message))};
}

RestApi::RestApi(const std::filesystem::path& path, const ServeOptions& options)
    : model_names_(GetModelNames(path, options.name)),
      versions_(path, options),
      large_request_semaphore_(
          static_cast<std::ptrdiff_t>(ResolveThreadCount(options.predict.threads))) {
  if (!IsLoopback(NormalizeHost(options.host))) return;
  allowed_hosts_.emplace();
  for (const std::string& host : options.allowed_hosts)
    allowed_hosts_->push_back(NormalizeHost(host));
}

/// Prevents DNS rebinding: a web page could resolve its own name to loopback and read responses.
void RestApi::ValidateHost(std::string_view header) const {
  if (!allowed_hosts_ || header.empty()) return;
  const std::string host =
      NormalizeHost(header.ends_with(']') ? header : header.substr(0, header.rfind(':')));
  if (IsLoopback(host) || std::ranges::contains(*allowed_hosts_, host)) return;
  throw HttpError(
      HttpError::kForbidden,
      fmt::format("Host header {} is not a loopback name; behind a proxy, add it to --allow-host",
                  Quote(host)));
}

std::vector<ModelVersions::ModelPointer> RestApi::SelectVersions(const Route& route) const {
  std::vector<ModelVersions::ModelPointer> models;
  std::string requested = fmt::format("Latest({})", MakePrintable(route.model_name));
  if (route.version) {
    const auto version = ParseDigits<int64_t>(*route.version);
    if (!version)
      ThrowInputError("version {} is not a non-negative integer", Quote(*route.version));
    models = versions_.GetAll();
    std::erase_if(models, [&](const auto& model) { return model->version() != version; });
    requested = fmt::format("Specific({}, {})", MakePrintable(route.model_name), *version);
  } else if (route.label) {
    if (auto model = versions_.FindByLabel(std::string(*route.label))) models.push_back(model);
    requested =
        fmt::format("Label({}, {})", MakePrintable(route.model_name), MakePrintable(*route.label));
  } else {
    models = route.endpoint == "status" ? versions_.GetAll() : std::vector{versions_.GetLatest()};
  }
  if (!models.empty() && std::ranges::contains(model_names_, route.model_name)) return models;
  throw HttpError(HttpError::kNotFound,
                  fmt::format("Servable not found for request: {}. This server has {}, version {}",
                              requested, Quote(name()), versions_.GetLatest()->version()));
}

HttpResponse RestApi::DispatchRequest(const Route& route, const HttpRequest& request,
                                      size_t& row_count) {
  ValidateHost(request.host);
  if (route.endpoint == "unknown") {
    return MakeErrorResponse(HttpError::kNotFound, fmt::format("unknown path {}; try /v1/models/{}",
                                                               Quote(request.path), name()));
  }
  if (route.method ? request.method != "POST"
                   : request.method != "GET" && request.method != "HEAD") {
    const char* allowed = route.method ? "POST" : "GET, HEAD";
    HttpResponse response =
        MakeErrorResponse(HttpError::kMethodNotAllowed,
                          fmt::format("method {} is not allowed for {}; expected {}. To "
                                      "predict, POST to :predict, :classify or :regress",
                                      Quote(request.method), Quote(request.path), allowed));
    response.allowed_methods = allowed;
    return response;
  }
  if (route.endpoint == "health") return {.body = "{\"status\":\"ok\"}\n"};
  if (route.endpoint == "metrics") {
    return {.body = metrics_.FormatPrometheusText(versions_.GetLatest()->version(),
                                                  versions_.failed_load_count()),
            .content_type = "text/plain; version=0.0.4; charset=utf-8"};
  }
  const std::vector<ModelVersions::ModelPointer> models = SelectVersions(route);
  if (route.endpoint == "status") return {.body = FormatModelStatus(models)};
  if (!route.method) return {.body = models.front()->FormatMetadata(std::string(route.model_name))};

  const std::string body = request.read_body();
  const auto release = [](std::counting_semaphore<>* semaphore) { semaphore->release(); };
  std::unique_ptr<std::counting_semaphore<>, decltype(release)> permit;
  if (body.size() >= kLargeRequestBytes) {
    large_request_semaphore_.acquire();
    permit.reset(&large_request_semaphore_);
  }
  ServedModel::Response result = models.front()->HandleRequest(*route.method, body);
  row_count = result.row_count;
  return {.body = std::move(result.body)};
}

HttpResponse RestApi::HandleRequest(const HttpRequest& request) {
  const auto start = std::chrono::steady_clock::now();
  const Route route(request.path);
  HttpResponse response;
  size_t row_count = 0;
  try {
    response = DispatchRequest(route, request, row_count);
  } catch (const HttpError& error) {
    response = MakeErrorResponse(error.status(), error.what());
  } catch (const InputError& error) {
    response = MakeErrorResponse(400, error.what());
  } catch (const std::exception& error) {
    response = MakeErrorResponse(500, error.what());
  }
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  metrics_.RecordRequest(route.endpoint, response.status, row_count, elapsed.count());
  return response;
}

}  // namespace adagrow
