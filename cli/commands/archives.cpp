#include <fcntl.h>
#include <unistd.h>

#include <fmt/format.h>

#include <flowrun/support/units.hpp>

#include "commands/commands.hpp"
#include "console.hpp"
#include "inspecting/browser.hpp"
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

int export_run(Arguments arguments) {
  CommandLine line("export [RUN] -o FILE",
                   "Writes a run to one file, with all that `flowrun import` needs to let another "
                   "store show and resume it.");
  std::string address;
  std::string output;
  line.positional("RUN", address, optional_run_help, false);
  line.option("-o,--output", "FILE", into(output), "Where to write it, or - for standard output");
  line.parse(arguments);
  if (output.empty()) throw UsageError("say where to write it, with -o FILE");

  Browser browser;
  const RunRecord run = browser.run_only(address);
  if (output == "-") {
    if (::isatty(STDOUT_FILENO) != 0) throw UsageError("an archive cannot go to a terminal");
    write_run_archive(browser.store(), run.id, print);
    return 0;
  }
  if (fs::is_directory(output)) throw UsageError(output + " is a folder; name a file");
  if (fs::exists(output) && (!fs::is_regular_file(output) || fs::is_symlink(output))) {
    // A device, a pipe or a link is written through, not replaced.
    const Descriptor device = open_file(output, O_WRONLY | O_TRUNC);
    write_run_archive(browser.store(), run.id,
                      [&](std::string_view bytes) { write_all(device.get(), bytes, output); });
    return 0;
  }
  const fs::path folder = fs::absolute(output).parent_path();
  if (!fs::is_directory(folder)) throw UsageError("there is no folder " + folder.native());
  PendingFile file(folder);
  write_run_archive(browser.store(), run.id, [&](std::string_view bytes) { file.write(bytes); });
  file.commit(output);
  tell(
      fmt::format("Wrote {} to {} ({})\n", run.name(), output, format_size(fs::file_size(output))));
  return 0;
}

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
