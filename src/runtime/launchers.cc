#include "runtime/launchers.h"

#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>

#include "support/digits.h"
#include "support/json.h"
#include "support/text.h"
#include "support/throw_config_error.h"

namespace adagrow {
namespace {

/// The names of one launcher's environment variables.
struct LauncherVariables {
  const char* rank;
  const char* world_size;
  const char* local_world_size;  ///< Holds the number of ranks on this machine.
};

/// In order of precedence, because an earlier launcher may run inside a later one.
constexpr auto kLaunchers = std::to_array<LauncherVariables>({
    {"RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE"},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE"},
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_STEP_TASKS_PER_NODE"},
});

std::string GetEnvironmentString(const char* name) {
  const char* text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): no setenv calls.
  return text != nullptr ? std::string(Trim(text)) : "";
}

int64_t GetEnvironmentInteger(const char* name, int64_t min_value, int64_t max_value) {
  const auto number = ParseDigits<int64_t>(GetEnvironmentString(name));
  if (number && *number >= min_value && *number <= max_value) return *number;
  ThrowConfigError(
      "bad_launcher",
      "{} is {}; expected an integer from {} to {}. To train in one process, set TF_CONFIG to {{}}",
      name, Quote(GetEnvironmentString(name)), min_value, max_value);
}

std::string GetLauncherHost(const LauncherVariables& launcher) {
  if (const std::string host = GetEnvironmentString("ADAGROW_HOST"); !host.empty()) return host;
  if (GetEnvironmentString(launcher.local_world_size) == GetEnvironmentString(launcher.world_size))
    return "127.0.0.1";
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), HOST_NAME_MAX);
  return name.data();
}

/// Rank 0 is the chief, and the last ranks are parameter servers. Only this task's address is
/// filled in, because a task needs no other.
Json BuildLauncherTfConfig(const LauncherVariables& launcher) {
  constexpr int64_t kMaxRanks = 100'000;
  const int64_t world_size = GetEnvironmentInteger(launcher.world_size, 1, kMaxRanks);
  const int64_t rank = GetEnvironmentInteger(launcher.rank, 0, world_size - 1);
  if (world_size == 1) return Json::object();
  const int64_t server_count = GetEnvironmentString("ADAGROW_PS_TASKS").empty()
                                   ? 0
                                   : GetEnvironmentInteger("ADAGROW_PS_TASKS", 0, world_size - 1);
  Json config = {{"cluster", Json::object()}, {"task", nullptr}};
  for (int64_t task_rank = 0; task_rank < world_size; ++task_rank) {
    const char* const non_chief_job = task_rank < world_size - server_count ? "worker" : "ps";
    const char* const job = task_rank == 0 ? "chief" : non_chief_job;
    Json& addresses = config["cluster"][job];
    if (task_rank == rank) config["task"] = {{"type", job}, {"index", addresses.size()}};
    addresses.push_back(task_rank == rank ? GetLauncherHost(launcher) + ":0" : "");
  }
  return config;
}

}  // namespace

std::string ReadTfConfigFromEnvironment() {
  if (const char* tf_config = std::getenv("TF_CONFIG");  // NOLINT(concurrency-mt-unsafe)
      tf_config != nullptr && !Trim(tf_config).empty())
    return tf_config;
  for (const LauncherVariables& launcher : kLaunchers) {
    if (!GetEnvironmentString(launcher.rank).empty() &&
        !GetEnvironmentString(launcher.world_size).empty())
      return FormatCompactJson(BuildLauncherTfConfig(launcher));
  }
  return "";
}

}  // namespace adagrow
