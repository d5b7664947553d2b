// The HTTP transport: sockets, thread pool and polling thread. RestApi handles the requests.
#include "adagrow/server.h"

#include <cmath>

#define CPPHTTPLIB_LISTEN_BACKLOG 4096  // The default, 5, delays a burst of clients by a second.
#include <httplib.h>

#include <condition_variable>
#include <thread>

#include "adagrow/limits.h"
#include "server/http_error.h"
#include "server/rest_api.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

/// A keep-alive connection is closed after this many requests, to free its thread for queued ones.
constexpr size_t kMaxRequestsPerConnection = 10'000;
constexpr double kMaxPollSeconds = 86'400;

void WriteResponse(HttpResponse result, httplib::Response& response) {
  response.status = result.status;
  response.set_content(std::move(result.body), result.content_type);
  if (result.allowed_methods != nullptr) response.set_header("Allow", result.allowed_methods);
}

std::string FormatBodyTooLargeMessage() {
  return fmt::format("request body exceeds the limit of {} MiB; send fewer rows",
                     limits::kMaxRequestBytes >> 20U);
}

/// Accepts any Content-Type except multipart, because `curl -d` labels JSON as form data.
std::string ReadRequestBody(const httplib::Request& request, const httplib::Response& response,
                            const httplib::ContentReader& reader) {
  if (request.is_multipart_form_data()) {
    throw HttpError(HttpError::kUnsupportedMediaType,
                    "request body must be plain JSON; got Content-Type multipart/form-data");
  }
  if (request.has_header("Content-Encoding")) {
    throw HttpError(HttpError::kUnsupportedMediaType,
                    fmt::format("request body must be uncompressed JSON; got Content-Encoding {}",
                                Quote(request.get_header_value("Content-Encoding"))));
  }
  std::string body;
  if (reader([&](const char* data, size_t size) { return !body.append(data, size).empty(); }))
    return body;
  if (response.status != HttpError::kContentTooLarge)
    ThrowInputError("request body is truncated after {}", FormatCount(body.size(), "byte"));
  throw HttpError(HttpError::kContentTooLarge, FormatBodyTooLargeMessage());
}

void ValidateServeOptions(const ServeOptions& options) {
  if (options.host.empty())
    ThrowInputError("--host must not be empty; use 0.0.0.0 to listen on all interfaces");
  if (options.connections == 0 || options.connections > limits::kMaxConnections)
    ThrowInputError("--connections must be from 1 to {}; got {}", limits::kMaxConnections,
                    options.connections);
  if (const double poll = options.poll_seconds;
      std::isnan(poll) || poll < 0 || poll > kMaxPollSeconds)
    ThrowInputError("--poll-seconds must be from 0 to {}; got {}", kMaxPollSeconds, poll);
}

}  // namespace

class Server::Impl {
 public:
  Impl(const std::filesystem::path& path, const ServeOptions& options)
      : api_(path, options), host_(options.host) {
    ConfigureHttp(options.connections);
    AddHandlers();
    errno = 0;
    if (options.port == 0) {
      port_ = http_.bind_to_any_port(host_);
    } else if (http_.bind_to_port(host_, options.port)) {
      port_ = options.port;
    }
    if (port_ < 0) {
      ThrowInputError("cannot listen on {}, port {}{}; set a different --port or --host",
                      Quote(host_), options.port,
                      errno == 0 ? "" : ": " + std::generic_category().message(errno));
    }
    if (const double seconds = options.poll_seconds; seconds > 0)
      poll_thread_ = std::jthread(
          [this, seconds](const std::stop_token& stop) { PollForUpdates(stop, seconds); });
    listener_thread_ = std::jthread([this] { http_.listen_after_bind(); });
    http_.wait_until_ready();
  }
  ~Impl() { http_.stop(); }
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;

  [[nodiscard]] uint16_t port() const { return static_cast<uint16_t>(port_); }
  [[nodiscard]] std::string url() const {
    const bool ipv6 = host_.contains(':');
    return fmt::format("http://{}:{}/v1/models/{}", ipv6 ? "[" + host_ + "]" : host_, port_,
                       httplib::encode_uri_component(api_.name()));
  }

 private:
  void ConfigureHttp(size_t connection_count) {
    // Each connection occupies a thread. All threads start now, because a pool that grows on demand
    // can leave a connection without a thread during a burst.
    http_.new_task_queue = [connection_count] { return new httplib::ThreadPool(connection_count); };
    // httplib's default, SO_REUSEPORT, would let a second server take half the requests.
    http_.set_socket_options([](socket_t socket) {
      const int on = 1;
      setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
    });
    http_.set_tcp_nodelay(true);
    http_.set_keep_alive_max_count(kMaxRequestsPerConnection);
    http_.set_payload_max_length(limits::kMaxRequestBytes);
  }

  void AddHandlers() {
    using httplib::Request;
    using httplib::Response;
    using enum httplib::Server::HandlerResponse;
    const auto handle = [this](const Request& request, Response& response,
                               std::function<std::string()> read_body) {
      WriteResponse(api_.HandleRequest({request.method, request.path,
                                        request.get_header_value("Host"), std::move(read_body)}),
                    response);
    };
    http_.set_pre_routing_handler([handle](const Request& request, Response& response) {
      if (request.method == "POST") return Unhandled;
      handle(request, response, {});
      return Handled;
    });
    http_.Post("[^]*", [handle](const Request& request, Response& response,
                                const httplib::ContentReader& reader) {
      handle(request, response, [&] { return ReadRequestBody(request, response, reader); });
    });
    // Adds a JSON body to the error responses that httplib generates itself.
    http_.set_error_handler([](const Request& /*request*/, Response& response) {
      if (!response.body.empty()) return;
      const int status = response.status;
      WriteResponse(MakeErrorResponse(status, status == HttpError::kContentTooLarge
                                                  ? FormatBodyTooLargeMessage()
                                                  : httplib::status_message(status)),
                    response);
    });
  }

  void PollForUpdates(const std::stop_token& stop, double seconds) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any stop_signal;
    while (!stop_signal.wait_for(lock, stop, std::chrono::duration<double>(seconds),
                                 [&] { return stop.stop_requested(); })) {
      api_.versions().Refresh();
    }
  }

  RestApi api_;
  std::string host_;
  int port_ = -1;
  httplib::Server http_;
  std::jthread poll_thread_;
  std::jthread listener_thread_;
};

Server::Server(const std::filesystem::path& path, const ServeOptions& options) {
  ValidateServeOptions(options);
  impl_ = std::make_unique<Impl>(path, options);
}

Server::~Server() = default;

uint16_t Server::port() const { return impl_->port(); }

std::string Server::url() const { return impl_->url(); }

}  // namespace adagrow
