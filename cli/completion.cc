#include "cli/completion.h"

#include <fmt/ranges.h>

#include "cli/describe.h"

namespace adagrow::cli {
namespace {

std::string JoinChoices(const CompletionOption& option) {
  return fmt::format("{}", fmt::join(option.choices, " "));
}

/// Bash falls back to file name completion where the script produces no candidates.
std::string GenerateBashScript(const std::vector<CompletionCommand>& commands) {
  std::string names;
  std::string cases;
  for (const CompletionCommand& command : commands) {
    names += command.name + " ";
    std::string flags;
    for (const CompletionOption& option : command.options) {
      flags += option.flag + " ";
      if (const std::string choices = JoinChoices(option); !choices.empty())
        cases +=
            fmt::format("    *:{}:{}:*) candidates='{}' ;;\n", command.name, option.flag, choices);
    }
    cases += fmt::format("    *:{}:*:-*) candidates='{}' ;;\n", command.name, flags);
  }
  return fmt::format(R"(_adagrow() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} candidates=
  case $COMP_CWORD:${{COMP_WORDS[1]}}:${{COMP_WORDS[COMP_CWORD - 1]}}:$word in
    1:*) candidates='{}--help --version' ;;
{}  esac
  COMPREPLY=($(compgen -W "$candidates" -- "$word"))
}}
complete -o default -F _adagrow adagrow
)",
                     names, cases);
}

std::string GenerateFishScript(const std::vector<CompletionCommand>& commands) {
  std::string script;
  for (const CompletionCommand& command : commands) {
    script += fmt::format("complete -c adagrow -n __fish_use_subcommand -f -a {} -d {}\n",
                          command.name, QuoteForShell(command.help));
    for (const CompletionOption& option : command.options) {
      const std::string choices = JoinChoices(option);
      const std::string value_arguments =
          choices.empty() ? " -r" : " -x -a " + QuoteForShell(choices);
      script +=
          fmt::format("complete -c adagrow -n '__fish_seen_subcommand_from {}' -l {}{} -d {}\n",
                      command.name, option.flag.substr(2),
                      option.takes_value ? value_arguments : "", QuoteForShell(option.help));
    }
  }
  return script;
}

}  // namespace

std::string GenerateCompletionScript(const std::string& shell,
                                     const std::vector<CompletionCommand>& commands) {
  if (shell == "fish") return GenerateFishScript(commands);
  return (shell == "zsh" ? "autoload -U +X bashcompinit && bashcompinit\n" : "") +
         GenerateBashScript(commands);
}

}  // namespace adagrow::cli
