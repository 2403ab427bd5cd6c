#include "running/git_state.hpp"

#include <flowrun/support/process.hpp>
#include <flowrun/support/text.hpp>

namespace flowrun::cli {

void record_git_state(RunRecord& run, const Plan& plan) {
  if (!find_program("git")) return;
  const fs::path source = plan.nodes.at(0).place.file;
  const bool has_source =
      fs::path(run.source).is_absolute() && source.is_absolute() && fs::exists(source);
  const auto [status, output] =
      run_and_capture({.arguments = {"git", "--no-optional-locks", "status", "--porcelain=v2",
                                     "--branch", "--untracked-files=no"},
                       .folder = has_source ? source.parent_path() : fs::path()});
  constexpr std::string_view commit_line = "# branch.oid ";
  for (const std::string& line : split(status.ok() ? output : "", '\n')) {
    if (line.starts_with(commit_line) && !line.ends_with("(initial)"))
      run.git_commit = line.substr(commit_line.size());
    run.git_dirty |= line.starts_with("1 ") || line.starts_with("2 ") || line.starts_with("u ");
  }
}

}  // namespace flowrun::cli
