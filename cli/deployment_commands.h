// The `export`, `serve` and `inspect --html` commands.
#pragma once

#include "adagrow/server.h"
#include "cli/commands.h"

namespace adagrow::cli {

void RunExport(const Arguments& arguments);
void RunHtmlReport(const Arguments& arguments);

struct ServeArguments {
  ServeOptions options;
  std::vector<std::string>
      version_labels;  ///< Values of --version-label, such as "stable=1700000000".
};

/// Serves the model until the process receives SIGINT or SIGTERM.
void RunServe(const Arguments& arguments, const ServeArguments& serve_arguments);

}  // namespace adagrow::cli
