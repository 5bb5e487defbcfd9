// The `completion` and `manual` commands. Both generate their output from the declared options.
#include <absl/strings/str_replace.h>

#include "client/commands/command.h"

namespace warpwatch {
namespace {

using Descriptions = std::vector<Options::Description>;

std::string BashCompletion(const Descriptions& commands) {
  std::string cases;
  Strings paths;
  for (const Options::Description& command : commands) {
    Strings names;
    for (const auto& option : command.options)
      names.insert(names.end(), option.names.begin(), option.names.end());
    cases += fmt::format("    '{}') commands='{}' options='{}' ;;\n", command.name,
                         fmt::join(command.commands, " "), fmt::join(names, " "));
    paths.push_back(ShellJoin({command.name}));
  }
  return fmt::format(R"sh(_warpwatch() {{
  local place=warpwatch word commands options current=${{COMP_WORDS[COMP_CWORD]}}
  for word in "${{COMP_WORDS[@]:1:COMP_CWORD-1}}"; do
    case "$place $word" in {}) place+=" $word" ;; esac
  done
  case $place in
{}  esac
  [[ $current != -* ]] || commands=$options
  COMPREPLY=($(compgen -W "$commands" -- "$current"))
}}
complete -o default -F _warpwatch warpwatch
)sh",
                     fmt::join(paths, " | "), cases);
}

// Escapes text for roff. The \& at the start of each line keeps a leading dot from being a request.
std::string Roff(const std::string& text) {
  const std::string escaped =
      absl::StrReplaceAll(text, {{"\\", "\\e"}, {"-", "\\-"}, {"'", "\\(aq"}, {"\n", "\n\\&"}});
  return "\\&" + escaped + "\n";
}

// The manual lists these options once, and not again under each command.
bool IsCommonOption(const Options::Description::Option& option) {
  return !option.names.empty() &&
         (option.names.back() == "--help" || option.names.back() == "--server");
}

std::string ManualPage(const Descriptions& commands) {
  std::string page =
      ".TH WARPWATCH 1\n.SH NAME\nwarpwatch \\- find the CUDA kernels that got slower or broke, "
      "and why\n"
      ".SH SYNOPSIS\n.B warpwatch\n.I command\n.RI [ options ]\n.SH DESCRIPTION\n";
  for (const Options::Description& command : commands) {
    const bool is_program = &command == &commands.front();
    if (!is_program && !command.commands.empty()) continue;
    if (!is_program) page += ".SS " + Roff(command.name);
    page += Roff(command.summary);
    for (const auto& option : command.options) {
      if (!is_program && IsCommonOption(option)) continue;
      const std::string usage = fmt::format("{} {}", fmt::join(option.names, ", "), option.value);
      page += ".TP\n.B " + Roff(std::string(Trim(usage))) + Roff(option.help);
    }
    page += ".PP\n.EX\n" + Roff(command.examples) + ".EE\n";
    if (is_program) page += ".SH COMMANDS\n";
  }
  return page + R"(.SH EXIT STATUS
0: success. 1: something regressed. 2: bad usage or input. 3: the farm could not do the work.
.SH ENVIRONMENT
.TP
.B WARPWATCH_SERVER
The address of a remote farm.
.TP
.B WARPWATCH_TOKEN
The access token for that farm.
.TP
.B WARPWATCH_HOME
The folder that holds the local farm and the installed toolkits.
)";
}

}  // namespace

CliCommand CompletionCommand(Options& parent) {
  Options options = parent.AddCommand("completion", "Print a shell completion script");
  const auto shell = std::make_shared<std::string>();
  options.Add("SHELL", "", *shell, "bash or zsh");
  options.SetExamples("  source <(warpwatch completion bash)");
  return {options,
          [shell, parent](const Invocation&) -> absl::StatusOr<int> {
            if (*shell != "bash" && *shell != "zsh")
              return BadInput("the shell must be bash or zsh, not \"{}\"", *shell);
            if (*shell == "zsh")
              fmt::print("autoload -U +X compinit bashcompinit && compinit && bashcompinit\n");
            fmt::print("{}", BashCompletion(parent.Describe()));
            return 0;
          },
          {Format::kText}};
}

CliCommand ManualCommand(Options& parent) {
  Options options = parent.AddCommand("manual", "Print the manual page");
  options.SetExamples("  warpwatch manual | man -l -");
  return {options,
          [parent](const Invocation&) -> absl::StatusOr<int> {
            fmt::print("{}", ManualPage(parent.Describe()));
            return 0;
          },
          {Format::kText}};
}

}  // namespace warpwatch
