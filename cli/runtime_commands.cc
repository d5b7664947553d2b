#include "cli/runtime_commands.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <iostream>
#include <sstream>
#include <system_error>
#include <thread>

#include "runtime/watcher.h"
#include "support/file_system.h"
#include "support/files.h"
#include "support/json.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow::cli {
namespace {

namespace fs = std::filesystem;

void PrintWatcherMessage(const std::string& message) { std::cerr << message << '\n'; }

/// Throws now if `program` is not executable, instead of hours later when a stop rule triggers.
void ValidateExecutable(const std::string& program) {
  const auto is_executable = [](const fs::path& file) {
    return !IsUri(file) && IsRegularFile(file) && access(file.c_str(), X_OK) == 0;
  };
  if (!program.contains('/')) {
    const char* path = std::getenv("PATH");  // NOLINT(concurrency-mt-unsafe): no setenv calls.
    std::istringstream directories(path != nullptr ? path : "/bin:/usr/bin");
    for (std::string directory; std::getline(directories, directory, ':');) {
      if (is_executable(fs::path(directory) / program)) return;
    }
  } else if (is_executable(program)) {
    return;
  }
  ThrowInputError(
      "executable {} was not found; after --, pass the program and each argument separately",
      Quote(program));
}

void RunSubprocess(std::vector<std::string> command) {
  std::vector<char*> argv(command.size() + 1);
  std::ranges::transform(command, argv.begin(),
                         [](std::string& argument) { return argument.data(); });
  pid_t child_pid = 0;
  if (const int error = posix_spawnp(&child_pid, argv[0], nullptr, nullptr, argv.data(), environ)) {
    throw std::system_error(error, std::generic_category(), "cannot run " + Quote(command[0]));
  }
  int status = 0;
  waitpid(child_pid, &status, 0);
  if (status == 0) return;
  throw std::runtime_error(
      WIFEXITED(status)
          ? fmt::format("{} failed with status {}", Quote(command[0]), WEXITSTATUS(status))
          : fmt::format("{} was terminated by signal {}", Quote(command[0]), WTERMSIG(status)));
}

}  // namespace

void RunWatch(const Arguments& arguments, std::vector<std::string> command, bool once) {
  const fs::path& directory = arguments.model_dir;
  const StopOptions& stop_options = arguments.options.stop;
  if (!command.empty()) ValidateExecutable(command.front());
  Watcher watcher(directory, arguments.options.eval.eval_dir, stop_options, PrintWatcherMessage);
  if (!IsDirectory(directory) && (once || directory.empty() || PathExists(directory))) {
    ThrowInputError("{} is not a directory; pass the directory that contains the event files",
                    Quote(directory.string()));
  }
  const std::chrono::duration<double> poll_interval(
      std::min(1.0, stop_options.run_every_secs.value_or(1)));
  std::optional<std::string> reason;
  while (!(reason = watcher.CheckRules())) {
    if (once) return;
    std::this_thread::sleep_for(poll_interval);
  }
  std::cout << *reason << '\n' << std::flush;
  if (!command.empty()) {
    RunSubprocess(std::move(command));
  } else if (!PathExists(directory / kOssStopSignal)) {
    CreateDirectories(directory);
    WriteAtomically(directory / kOssStopSignal, *reason + "\n");
  }
}

void RunCluster(const Arguments& arguments) {
  const std::string json = ToJson(RunConfig().tf_config());
  if (arguments.json) {
    std::cout << json << '\n';
    return;
  }
  const Json fields = ParseJson(json);
  for (const auto& [name, value] : fields.items()) {
    std::cout << fmt::format("{:<22}{}\n", name, MakePrintable(FormatCompactJson(value)));
  }
}

}  // namespace adagrow::cli
