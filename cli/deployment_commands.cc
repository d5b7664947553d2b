#include "cli/deployment_commands.h"

#include <iostream>
#include <thread>

#include "adagrow/html_report.h"
#include "adagrow/onnx.h"
#include "cli/signals.h"
#include "storage/output_path.h"
#include "support/base_name.h"
#include "support/digits.h"
#include "support/files.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow::cli {

void RunExport(const Arguments& arguments) {
  ValidateOutputPath("--output", arguments.output, arguments.model_dir);
  ExportOnnx(Model::Load(arguments.model_dir), arguments.output,
             MakePredictOptions(arguments.options));
}

void RunHtmlReport(const Arguments& arguments) {
  ValidateOutputPath("--html", arguments.output, arguments.model_dir);
  WriteAtomically(arguments.output,
                  ToHtml(InspectModel(arguments.model_dir), GetBaseName(arguments.model_dir)));
}

void RunServe(const Arguments& arguments, const ServeArguments& serve_arguments) {
  ServeOptions options = serve_arguments.options;
  for (const std::string& label : serve_arguments.version_labels) {
    const size_t equals_index = label.find('=');
    const auto version = ParseDigits<int64_t>(std::string_view(label).substr(equals_index + 1));
    if (equals_index == 0 || equals_index == std::string::npos || !version)
      ThrowInputError("--version-label is {}; expected LABEL=VERSION, such as stable=3",
                      Quote(label));
    options.version_labels[label.substr(0, equals_index)] = *version;
  }
  options.predict = MakePredictOptions(arguments.options);
  options.predict.warn = nullptr;  // Otherwise clients could flood the log with warnings.
  options.log = [](const std::string& line) { std::cerr << line + "\n"; };
  const std::atomic<int>& stop_signal = InstallStopSignalHandlers();
  const Server server(arguments.model_dir, options);
  WriteToStdout(fmt::format("Serving at {}\n", server.url()));
  while (stop_signal == 0) std::this_thread::sleep_for(std::chrono::milliseconds(50));
}

}  // namespace adagrow::cli
