// The fuzz target for REST requests.
#include <map>

#include "server/rest_api.h"
#include "support/json.h"
#include "tests/fuzz/targets.h"

namespace adagrow::fuzz {

/// The first line of `bytes` is the path. Any remaining bytes are the body of a POST request.
void FuzzRequest(std::string_view bytes) {
  static std::map<std::string, RestApi> servers;
  const std::string_view path = bytes.substr(0, bytes.find('\n'));
  const std::string_view body = bytes.substr(path.size());
  std::string name = "distilled";
  for (const char* model_name : {"classic", "streaming"}) {
    if (path.contains(model_name)) name = model_name;
  }
  const ServeOptions options{.predict = {.threads = 1}};
  RestApi& server =
      servers.try_emplace(name, GetStoredModelsDirectory() / name, options).first->second;
  const HttpResponse reply = server.HandleRequest({.method = body.empty() ? "GET" : "POST",
                                                   .path = path,
                                                   .read_body = [&] { return std::string(body); }});
  AssertTrue(reply.status < 500, "the status is below 500: " + reply.body);
  AssertTrue(std::string_view(reply.content_type) != "application/json" || Json::accept(reply.body),
             "the reply is JSON: " + reply.body);
}

}  // namespace adagrow::fuzz
