// Generates shell completion scripts.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace adagrow::cli {

struct CompletionOption {
  std::string flag;
  std::string help;
  bool takes_value = false;
  std::span<const std::string_view> choices;  ///< Empty unless the values are an enumeration.
};

struct CompletionCommand {
  std::string name;
  std::string help;
  std::vector<CompletionOption> options;
};

/// Returns the completion script for `shell`, which is "bash", "zsh" or "fish".
[[nodiscard]] std::string GenerateCompletionScript(const std::string& shell,
                                                   const std::vector<CompletionCommand>& commands);

}  // namespace adagrow::cli
