#include "scheduling/crontab.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <regex>

#include <fmt/format.h>

#include <flowrun/support/error.hpp>
#include <flowrun/support/linux.hpp>
#include <flowrun/support/process.hpp>
#include <flowrun/support/text.hpp>

namespace flowrun::cli {
namespace {

/// Cron ends a command at a line break, and at a percent sign that is not escaped.
std::string cron_quoted(const fs::path& path) {
  if (path.native().find_first_of("\n\\") != std::string::npos)
    throw UsageError(fmt::format("cron cannot use the path {}", one_line(path.native())));
  return std::regex_replace(shell_quoted(path.native()), std::regex("%"), R"(\%)");
}

std::string read_crontab() {
  const MemoryFile complaints;
  const auto [status, table] =
      run_and_capture({.arguments = {"crontab", "-l"},
                       .environment = {{"LC_ALL", "C"}},
                       .descriptors = {{STDERR_FILENO, complaints.descriptor.get()}}});
  const std::string complaint = read_file(complaints.path());
  if (status.ok() || complaint.find("no crontab") != std::string::npos) return table;
  throw Error(fmt::format("cannot read your crontab: {}", trim(complaint)));
}

void write_crontab(const std::string& table) {
  const MemoryFile input(table);
  const auto [status, complaint] = run_and_capture(
      {.arguments = {"crontab", "-"}, .descriptors = {{STDIN_FILENO, input.descriptor.get()}}});
  if (!status.ok()) throw Error(fmt::format("cannot write your crontab: {}", trim(complaint)));
}

}  // namespace

void keep_crontab_line(const StoreFolder& store, bool is_wanted) {
  if (!find_program("crontab")) {
    if (!is_wanted) return;
    throw UsageError("a schedule needs cron, and `crontab` is not on PATH; install cron or cronie");
  }
  fs::create_directories(user_cache_folder());
  const Descriptor lock = lock_file(user_cache_folder() / "crontab.lock");

  const std::string start = fmt::format("* * * * * FLOWRUN_STORE={} ", cron_quoted(store.root()));
  const std::string before = read_crontab();
  std::vector<std::string> lines = split(before, '\n');
  if (before.ends_with('\n')) lines.pop_back();
  std::string after;
  for (const std::string& line : lines) {
    if (!line.starts_with(start) || line.find(" schedule tick") == std::string::npos)
      after += line + "\n";
  }
  if (is_wanted) {
    after += fmt::format("{}FLOWRUN_CONFIG= {} schedule tick >{} 2>&1\n", start,
                         cron_quoted(this_program()), cron_quoted(tick_log(store)));
  }
  if (after != before) write_crontab(after);
}

}  // namespace flowrun::cli
