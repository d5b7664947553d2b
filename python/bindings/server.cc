// Bindings for the HTTP server.
#include "adagrow/server.h"

#include "python/bindings/bindings.h"

namespace adagrow::python {
namespace {

/// The server's threads may need the GIL, so Python calls `stop` before it destroys this object.
struct StoppableServer {
  std::optional<Server> instance;
};

}  // namespace

void BindServer(nb::module_& core) {
  nb::class_<ServeOptions>(core, "ServeOptions")
      .def(nb::init<>())
      .def_rw("host", &ServeOptions::host)
      .def_rw("port", &ServeOptions::port)
      .def_rw("name", &ServeOptions::name)
      .def_rw("allowed_hosts", &ServeOptions::allowed_hosts)
      .def_rw("version_labels", &ServeOptions::version_labels)
      .def_rw("poll_seconds", &ServeOptions::poll_seconds)
      .def_rw("connections", &ServeOptions::connections)
      .def_rw("log", &ServeOptions::log);
  nb::class_<StoppableServer>(core, "Server")
      .def(nb::init<>())
      .def(
          "start",
          [](StoppableServer& server, const Path& path, ServeOptions serve_options,
             const LayerKind& layer_kind, const TrainOptions& options) {
            serve_options.predict = MakePythonPredictOptions(options);
            serve_options.load = {.layers = {layer_kind}, .heads = options.head};
            const Server& instance = server.instance.emplace(path, serve_options);
            return std::pair(instance.port(), instance.url());
          },
          ReleaseGil())
      .def("stop", [](StoppableServer& server) { server.instance.reset(); }, ReleaseGil());
}

}  // namespace adagrow::python
