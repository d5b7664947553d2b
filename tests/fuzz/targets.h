// The targets of `./dev fuzz`. A target must return for any input. adagrow may reject the input
// with an `InputError`, which the target catches; any other exception is a bug.
#pragma once

#include <array>
#include <filesystem>
#include <string_view>

#include "adagrow/error.h"

namespace adagrow::fuzz {

void FuzzModelDirectory(std::string_view bytes);
void FuzzEventFile(std::string_view bytes);
void FuzzTfRecordFile(std::string_view bytes);
void FuzzTextFile(std::string_view bytes);
void FuzzDeviceString(std::string_view bytes);
void FuzzTfConfig(std::string_view bytes);
void FuzzRequest(std::string_view bytes);

struct Target {
  std::string_view name;  ///< Also the name of its directory in tests/fuzz/seeds.
  void (*run)(std::string_view bytes);
};

inline constexpr auto kTargets = std::to_array<Target>({{"model", FuzzModelDirectory},
                                                        {"events", FuzzEventFile},
                                                        {"tfrecord", FuzzTfRecordFile},
                                                        {"table", FuzzTextFile},
                                                        {"device", FuzzDeviceString},
                                                        {"tf_config", FuzzTfConfig},
                                                        {"request", FuzzRequest}});

/// Runs `action`, and returns false if it throws an `InputError`.
template <class Action>
bool TryRun(Action action) try {
  action();
  return true;
} catch (const InputError&) {
  return false;
}

/// Throws `std::logic_error` with `description`, which fails the target, if `condition` is false.
void AssertTrue(bool condition, std::string_view description);

/// Returns a temporary directory that is removed when the process exits.
[[nodiscard]] const std::filesystem::path& GetScratchDirectory();
/// Writes `bytes` to the file `name` in the scratch directory, and returns its path.
std::filesystem::path WriteScratchFile(const std::filesystem::path& name, std::string_view bytes);

[[nodiscard]] std::filesystem::path GetSeedDirectory(const Target& target);
/// Returns the directory of the stored models in the current format.
[[nodiscard]] std::filesystem::path GetStoredModelsDirectory();

}  // namespace adagrow::fuzz
