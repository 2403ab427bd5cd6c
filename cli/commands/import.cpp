#include <fcntl.h>
#include <unistd.h>

#include <fmt/format.h>

#include "commands/commands.hpp"
#include "console.hpp"
#include "store/archives/run_archive.hpp"

namespace flowrun::cli::commands {
namespace {

std::vector<ImportedRun> import_from(const std::string& path, const StoreFolder& store) try {
  if (path == "-") return read_run_archive(store, STDIN_FILENO);
  if (!fs::exists(path)) throw UsageError("there is no such file");
  if (fs::is_directory(path)) throw UsageError("it is a folder");
  return read_run_archive(store, open_file(path, O_RDONLY).get());
} catch (const UsageError& error) {
  throw UsageError(
      fmt::format("cannot import {}: {}", path == "-" ? "standard input" : path, error.what()));
}

}  // namespace

int import_run(Arguments arguments) {
  CommandLine line("import FILE",
                   "Adds a run that `flowrun export` wrote to this store, and prints its address.");
  std::string path;
  line.positional("FILE", path, "The exported run, or - for standard input");
  line.parse(arguments);

  const std::vector<ImportedRun> runs = import_from(path, StoreFolder::locate());
  for (const ImportedRun& run : runs) {
    tell(run.is_new ? fmt::format("Imported {} as {}\n", run.name_there, run.name_here)
                    : fmt::format("{} is already here, as {}\n", run.name_there, run.name_here));
  }
  print(runs.back().name_here + "\n");
  return 0;
}

}  // namespace flowrun::cli::commands
