// Serves a model over HTTP with TensorFlow Serving's REST API. See docs/reference/server.md.
//
//   const Server server("churn-model", {.port = 8501});  // Serves until it is destroyed.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "adagrow/model.h"

namespace adagrow {

struct ServeOptions {
  std::string host = "127.0.0.1";
  uint16_t port = 8501;  ///< 0 selects a free port.
  /// The model name in URLs. If empty, the directory's name, `model` and `default` are accepted.
  std::string name;
  /// Host header values to accept besides loopback names. Checked only if `host` is loopback.
  std::vector<std::string> allowed_hosts;
  /// Maps a label to an export's version. These versions stay loaded in addition to the latest.
  std::map<std::string, int64_t> version_labels;
  double poll_seconds = 1;   ///< The interval between checks for a newer model. 0 disables them.
  size_t connections = 256;  ///< Maximum concurrent connections. Further ones are queued.
  PredictOptions predict;
  LoadOptions load;
  /// Receives a message for each successful or failed model load.
  std::function<void(const std::string&)> log;
};

class Server {
 public:
  /// `path` is anything that Model::Load accepts, or a directory of numbered exports. Returns once
  /// the server is listening. Throws an InputError if no model loads or binding fails.
  explicit Server(const std::filesystem::path& path, const ServeOptions& options = {});
  /// Waits for in-flight requests to finish.
  ~Server();
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  [[nodiscard]] uint16_t port() const;
  /// Returns the model's URL, such as http://127.0.0.1:8501/v1/models/churn-model.
  [[nodiscard]] std::string url() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace adagrow
