// Entry point of the CLI: parses arguments, and maps exceptions to messages and exit statuses.
// CLI11 is expensive to compile, so only this file includes it.
#include <CLI/CLI.hpp>
#include <cctype>
#include <iostream>
#include <new>

#include "adagrow/distill.h"
#include "adagrow/error.h"
#include "adagrow/options.h"
#include "cli/commands.h"
#include "cli/completion.h"
#include "cli/deployment_commands.h"
#include "cli/model_commands.h"
#include "cli/runtime_commands.h"
#include "distill/distill_options.h"
#include "options/option_schema.h"
#include "support/text.h"
#include "support/throw_input_error.h"
#include "support/version.h"
#include "trees/lightgbm_library.h"

namespace adagrow::cli {
namespace {

constexpr int kExitFailure = 1;
constexpr int kExitInvalidInput = 2;

/// Returns `topic` in upper case, like CLI11's own headings.
std::string FormatHeading(std::string topic) {
  for (char& c : topic) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  return topic;
}

/// Adds the flag of `spec` to `command`. Callbacks run in the order of registration, and --config
/// is registered first, so flags override the file.
void AddOption(CLI::App& command, const OptionSpec& spec, TrainOptions& options) {
  if (spec.GetFlag().empty()) return;
  const auto set_values = [&](const std::vector<std::string>& values) {
    spec.SetValues(options, values, spec.GetFlag());
  };
  CLI::Option* option = nullptr;
  if (spec.shape == OptionSpec::Shape::kFlag) {
    option = command.add_flag_function(  // The count is negative for --flag=false.
        spec.GetFlag(), [set_values](int64_t count) { set_values({count > 0 ? "true" : "false"}); },
        spec.help);
  } else if (spec.shape == OptionSpec::Shape::kList) {
    option = command.add_option_function<std::vector<std::string>>(spec.GetFlag(), set_values,
                                                                   spec.help);
    option->delimiter(',')->allow_extra_args(false)->option_text(spec.placeholder);
  } else {
    option = command.add_option_function<std::string>(
        spec.GetFlag(), [set_values](const std::string& value) { set_values({value}); }, spec.help);
    option->type_name(spec.placeholder);
  }
  option->group(FormatHeading(spec.topic));
}

/// Reduces the help of `train` to the common options, and makes it point to --help-all.
void HideAdvancedOptions(CLI::App& train) {
  for (const OptionSpec& spec : GetOptionSchema()) {
    // CLI11 omits the options of the unnamed group from the help.
    if (!spec.is_common && !spec.GetFlag().empty()) train.get_option(spec.GetFlag())->group("");
  }
  train.footer(
      "These are the common options. To list all options, run: adagrow train --help-all\n\n" +
      train.get_footer());
}

CLI::App& AddCommand(CLI::App& app, const std::string& name, const std::string& description,
                     const std::string& example) {
  return *app.add_subcommand(name, description)
              ->footer("Example:\n  adagrow " + name + " " + example);
}

void AddModelDirectoryArgument(CLI::App& command, Arguments& arguments) {
  command.add_option("DIR", arguments.model_dir, "Model directory, export or checkpoint")
      ->required()
      ->option_text(" ");
}

void AddDataArgument(CLI::App& command, Arguments& arguments) {
  command
      .add_option("DATA", arguments.data,
                  "Files, directories or glob patterns: Parquet, xlsx, or optionally compressed "
                  "CSV, JSON Lines or TFRecord")
      ->required()
      ->option_text("...");
}

/// Adds the arguments that `predict` and `evaluate` share.
void AddInferenceArguments(CLI::App& command, Arguments& arguments) {
  AddModelDirectoryArgument(command, arguments);
  AddDataArgument(command, arguments);
  for (const OptionSpec& spec : GetOptionSchema()) {
    if (spec.role == OptionSpec::Role::kReading || spec.key == "threads" ||
        spec.key == "decision_threshold")
      AddOption(command, spec, arguments.options);
  }
}

void AddCoreCommands(CLI::App& app, Arguments& arguments) {
  CLI::App& train = AddCommand(app, "train", "Train an ensemble that predicts a column of a table",
                               "customers.csv --label churn --model-dir churn-model");
  train.get_help_ptr()->description("Print the common options and exit");
  train.set_help_all_flag("--help-all", "Print all options, grouped by topic, and exit");
  AddDataArgument(train, arguments);
  train.add_option("--model-dir", arguments.model_dir, "Output directory of the model")
      ->required()
      ->type_name("DIR");
  train
      .add_option_function<std::string>(
          "--config", [&](const std::string& file) { ReadConfig(file, arguments.options); },
          "TOML file of options; flags override its values. Repeated sections such as [[head]] can "
          "be set only in this file")
      ->type_name("FILE");
  for (const OptionSpec& spec : GetOptionSchema()) AddOption(train, spec, arguments.options);
  train.callback([&] { RunTrain(arguments); });

  CLI::App& predict =
      AddCommand(app, "predict", "Write a prediction for each row, as CSV or Parquet",
                 "churn-model new.csv --output predictions.csv");
  AddInferenceArguments(predict, arguments);
  predict
      .add_option(
          "--output", arguments.output,
          "Output file: Parquet if it ends in .parquet, otherwise CSV (default: standard output)")
      ->type_name("FILE");
  predict.add_option("--keys", arguments.keys, "Input columns to copy in front of the predictions")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->option_text("A,B");
  predict.add_flag("--explain", arguments.explain,
                   "Add each column's contribution (Shapley value) to the output");
  predict.callback([&] { RunPredict(arguments); });

  CLI::App& evaluate = AddCommand(app, "evaluate", "Compute a model's metrics on labelled rows",
                                  "churn-model test.csv --json");
  AddInferenceArguments(evaluate, arguments);
  AddOption(evaluate, *std::ranges::find(GetOptionSchema(), "streaming.user", &OptionSpec::key),
            arguments.options);
  evaluate.add_flag("--json", arguments.json, "Print JSON");
  evaluate.callback([&] { RunEvaluate(arguments); });

  CLI::App& inspect =
      AddCommand(app, "inspect", "Show a model's columns, members and candidates", "churn-model");
  AddModelDirectoryArgument(inspect, arguments);
  CLI::Option* json = inspect.add_flag("--json", arguments.json, "Print JSON");
  const CLI::Option* html =
      inspect
          .add_option("--html", arguments.output, "Write an HTML report with charts to this file")
          ->excludes(json)
          ->option_text("FILE");
  inspect.callback([&, html] { (html->count() > 0 ? RunHtmlReport : RunInspect)(arguments); });
}

void AddModelCommands(CLI::App& app, Arguments& arguments) {
  CLI::App& importance =
      AddCommand(app, "importance", "Compute permutation feature importance on labelled rows",
                 "churn-model test.csv");
  AddModelDirectoryArgument(importance, arguments);
  AddDataArgument(importance, arguments);
  importance.add_option("--rows", arguments.max_rows, "Maximum number of rows, sampled at random")
      ->check(CLI::Range(size_t{2}, size_t{INT32_MAX}))
      ->option_text("N [10000]");
  importance.add_flag("--json", arguments.json, "Print JSON");
  importance.callback([&] { RunImportance(arguments); });

  CLI::App& distill =
      AddCommand(app, "distill", "Distill an ensemble into one compact model",
                 "churn-model customers.csv --model-dir small-model --valid test.csv");
  AddModelDirectoryArgument(distill, arguments);
  AddDataArgument(distill, arguments);
  distill.add_option("--model-dir", arguments.output, "Output directory of the distilled model")
      ->required()
      ->type_name("DIR");
  distill.add_flag("--json", arguments.json, "Print JSON");
  distill.callback([&] { RunDistill(arguments); });
  for (const OptionSpec& spec : GetOptionSchema()) {
    if (AppliesToDistill(spec)) AddOption(distill, spec, arguments.options);
    if (spec.role == OptionSpec::Role::kReading || spec.key == "threads")
      AddOption(importance, spec, arguments.options);
  }
}

void AddDeploymentCommands(CLI::App& app, Arguments& arguments, ServeArguments& serve_arguments) {
  CLI::App& export_command = AddCommand(app, "export", "Export the model as one ONNX graph",
                                        "churn-model --format onnx --output churn.onnx");
  AddModelDirectoryArgument(export_command, arguments);
  export_command.add_option("--format", "Export format; only onnx is supported")
      ->check(CLI::IsMember({"onnx"}))
      ->option_text("onnx");
  export_command.add_option("--output", arguments.output, "Output file")
      ->required()
      ->type_name("FILE");
  export_command.callback([&] { RunExport(arguments); });

  CLI::App& serve = AddCommand(app, "serve", "Serve predictions over TensorFlow Serving's REST API",
                               "churn-model --port 8501");
  serve.add_option("DIR", arguments.model_dir, "Model directory, or a directory of exports")
      ->required()
      ->option_text(" ");
  ServeOptions& options = serve_arguments.options;
  const auto add_option = [&](const char* flag, auto& value, const char* text, const char* help) {
    serve.add_option(flag, value, help)->allow_extra_args(false)->option_text(text);
  };
  add_option("--port", options.port, "N [8501]", "TCP port; 0 selects a free port");
  add_option("--host", options.host, "ADDRESS [127.0.0.1]",
             "Address to listen on; 0.0.0.0 serves any client that can reach this machine");
  add_option("--name", options.name, "NAME", "Model name in URLs (default: the directory's name)");
  add_option("--allow-host", options.allowed_hosts, "NAME",
             "Additional Host header to accept, such as one that a proxy forwards");
  add_option("--version-label", serve_arguments.version_labels, "LABEL=VERSION",
             "Keep an export loaded and serve it under this label");
  add_option("--poll-seconds", options.poll_seconds, "X [1]",
             "Interval in seconds between checks for a newer model; 0 disables reloading");
  add_option("--connections", options.connections, "N [256]",
             "Maximum number of concurrent connections; additional ones wait");
  serve.callback([&] { RunServe(arguments, serve_arguments); });
  for (const OptionSpec& spec : GetOptionSchema()) {
    const bool applies_to_both = spec.key == "decision_threshold" || spec.key == "read.date_order";
    if (applies_to_both) AddOption(export_command, spec, arguments.options);
    if (applies_to_both || spec.key == "threads") AddOption(serve, spec, arguments.options);
  }
}

void AddRuntimeCommands(CLI::App& app, Arguments& arguments) {
  CLI::App& watch = AddCommand(
      app, "watch",
      "Apply early stopping to any trainer's event files: write a stop file or run a command",
      "logs --stop-if-no-decrease loss --max-steps-without-decrease 5000 -- kill 4242");
  watch.add_option("DIR", arguments.model_dir, "The trainer's log directory")
      ->required()
      ->option_text(" ");
  watch
      .add_option("--eval-dir", arguments.options.eval.eval_dir,
                  "Read event files only from this directory")
      ->type_name("DIR");
  const CLI::Option* once = watch.add_flag("--once", "Check the stop rules once and exit");
  for (const OptionSpec& spec : GetOptionSchema()) {
    if (spec.key.starts_with("stop.") && spec.key != "stop.run_every_steps")
      AddOption(watch, spec, arguments.options);
  }
  watch.prefix_command(CLI::PrefixCommandMode::SeparatorOnly)->callback([&, once] {
    std::vector<std::string> command = watch.remaining();
    if (!command.empty()) command.erase(command.begin());  // Drops the "--" separator.
    RunWatch(arguments, command, once->count() > 0);
  });

  CLI::App& cluster = AddCommand(
      app, "cluster", "Show the cluster configuration resolved from TF_CONFIG", "--json");
  cluster.add_flag("--json", arguments.json, "Print JSON");
  cluster.callback([&] { RunCluster(arguments); });
}

void AddCompletionCommand(CLI::App& app) {
  CLI::App& command = AddCommand(app, "completion", "Print a shell completion script",
                                 "bash > ~/.local/share/bash-completion/completions/adagrow");
  const CLI::Option* shell = command.add_option("SHELL", "bash, zsh or fish")
                                 ->required()
                                 ->check(CLI::IsMember({"bash", "zsh", "fish"}))
                                 ->option_text(" ");
  command.callback([&app, shell] {
    std::vector<CompletionCommand> commands;
    for (const CLI::App* subcommand : app.get_subcommands({})) {
      commands.push_back({subcommand->get_name(), subcommand->get_description()});
      for (const CLI::Option* option : subcommand->get_options()) {
        for (const std::string& name : option->get_lnames()) {
          const std::string flag = "--" + name;
          const auto spec = std::ranges::find(GetOptionSchema(), flag, &OptionSpec::GetFlag);
          CompletionOption completion{flag, option->get_description(),
                                      option->get_expected_min() > 0};
          if (spec != GetOptionSchema().end()) completion.choices = spec->choices;
          commands.back().options.push_back(std::move(completion));
        }
      }
    }
    WriteToStdout(GenerateCompletionScript(shell->as<std::string>(), commands));
  });
}

/// Throws if an argument matched no command or option, and suggests the closest valid name.
void ValidateNoUnknownArguments(const CLI::App& app) {
  const std::vector<std::string> unknown_arguments = app.remaining(true);
  if (unknown_arguments.empty() || unknown_arguments.front() == "--") return;
  const bool has_command = !app.get_subcommands().empty();
  std::vector<std::string> known_names;
  if (has_command) {
    for (const CLI::Option* option : app.get_subcommands().front()->get_options())
      known_names.push_back(option->get_name());
  } else {
    for (const CLI::App* command : app.get_subcommands({}))
      known_names.push_back(command->get_name());
  }
  const std::string hint = FormatSuggestion(unknown_arguments.front(), known_names);
  ThrowInputError("unknown {} {}{}", has_command ? "argument" : "command",
                  Quote(unknown_arguments.front()), hint.empty() ? "; see --help" : hint);
}

int RunCommandLine(int argc, char** argv) {
  CLI::App app("adagrow is an AutoML tool that trains an ensemble on tabular data with AdaNet.",
               "adagrow");
  app.set_version_flag("--version", std::string("adagrow ") + GetVersion());
  app.require_subcommand(1);
  app.get_formatter()->enable_footer_formatting(false);
  app.footer(
      "Examples:\n"
      "  adagrow train customers.csv --label churn --model-dir churn-model\n"
      "  adagrow predict churn-model new.csv --output predictions.csv\n"
      "  adagrow evaluate churn-model test.csv\n"
      "  adagrow inspect churn-model\n"
      "  adagrow importance churn-model test.csv\n"
      "  adagrow distill churn-model customers.csv --model-dir small-model\n"
      "  adagrow export churn-model --format onnx --output churn.onnx\n"
      "  adagrow serve churn-model --port 8501\n"
      "  adagrow watch logs --stop-if-higher auc --higher-threshold 0.9\n"
      "  adagrow cluster --json");
  Arguments arguments;
  AddCoreCommands(app, arguments);
  AddModelCommands(app, arguments);
  ServeArguments serve_arguments;
  AddDeploymentCommands(app, arguments, serve_arguments);
  AddRuntimeCommands(app, arguments);
  AddCompletionCommand(app);
  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForHelp& request) {
    HideAdvancedOptions(*app.get_subcommand("train"));
    return app.exit(request);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    if (argc == 1) std::cerr << app.help() << '\n';
    ValidateNoUnknownArguments(app);
    ThrowInputError("{}; see --help", MakePrintable(error.what()));
  }
  return 0;
}

int ReportError(int status, const char* message) {
  std::cerr << "adagrow: " << message << '\n';
  return status;
}

}  // namespace
}  // namespace adagrow::cli

int main(int argc, char** argv) {
  namespace cli = adagrow::cli;
  adagrow::DisablePrivateLightGbmCopy();
  try {
    const int status = cli::RunCommandLine(argc, argv);
    cli::ValidateStdoutWritten();
    return status;
  } catch (const adagrow::InputError& error) {
    return cli::ReportError(cli::kExitInvalidInput, error.what());
  } catch (const std::bad_alloc&) {
    return cli::ReportError(cli::kExitFailure,
                            "out of memory; use fewer rows, columns or --threads");
  } catch (const std::exception& error) {
    return cli::ReportError(cli::kExitFailure, error.what());
  }
}
