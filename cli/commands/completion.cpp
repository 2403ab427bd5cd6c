#include "completion.hpp"

#include <fmt/format.h>

#include <flowrun/support/process.hpp>

#include "commands/commands.hpp"
#include "console.hpp"

namespace flowrun::cli::commands {
namespace {

/// The scripts pass it before the words that have been typed.
constexpr std::string_view words_flag = "--words";

// Bash also cuts words at = and :, so the line is split anew, and what precedes bash's own word
// ($2) is taken off each candidate.
constexpr std::string_view bash_script = R"sh(_flowrun() {{
  local typed=${{COMP_LINE:0:COMP_POINT}}_ words word replaced candidate
  read -a words <<<"$typed"
  words[-1]=${{words[-1]%_}}
  word=${{words[-1]}}
  IFS= read replaced <<<"$2"
  COMPREPLY=()
  while IFS= read -r candidate; do
    printf -v candidate %q "${{candidate:${{#word}}-${{#replaced}}}}"
    COMPREPLY+=("$candidate")
  done < <({program} completion {flag} "${{words[@]:1}}" 2>/dev/null)
  if [[ ${{COMPREPLY[0]-}} == */ ]]; then compopt -o nospace; fi
}}
complete -o default -F _flowrun flowrun
)sh";

constexpr std::string_view zsh_script = R"sh(#compdef flowrun
_flowrun() {{
  local -a found
  found=(${{(f)"$({program} completion {flag} "${{(@Q)words[2,CURRENT-1]}}" "${{(Q)PREFIX}}" 2>/dev/null)"}})
  if (( ! $#found )); then _files; return; fi
  compadd -S '' -- ${{(M)found:#*/}}
  compadd -- ${{found:#*/}}
  return 0
}}
if [[ $funcstack[1] == _flowrun ]]; then _flowrun "$@"; else compdef _flowrun flowrun; fi
)sh";

}  // namespace

int completion(Arguments arguments) {
  if (arguments.size() > 1 && arguments[0] == words_flag) {
    std::string lines;
    for (const std::string& word : complete(arguments.subspan(1), all_commands()))
      lines.append(word) += '\n';
    print(lines);
    return 0;
  }

  CommandLine line("completion bash|zsh", "Prints the script that lets a shell complete commands.");
  line.footer(
      "\nPut this line into ~/.bashrc, or with zsh into ~/.zshrc after compinit:\n\n"
      "  eval \"$(flowrun completion bash)\"\n");
  std::string shell;
  line.positional("bash|zsh", shell, "The shell");
  line.parse(arguments);
  if (shell != "bash" && shell != "zsh")
    throw UsageError("there is no completion for '" + shell + "'" +
                     suggest(shell, {"bash", "zsh"}));

  // Not the launcher, which might start a build.
  print(fmt::format(fmt::runtime(shell == "bash" ? bash_script : zsh_script),
                    fmt::arg("program", shell_quoted(this_program().native())),
                    fmt::arg("flag", words_flag)));
  return 0;
}

}  // namespace flowrun::cli::commands
