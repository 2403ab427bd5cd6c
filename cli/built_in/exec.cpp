// The flow behind `flowrun exec`.

#include <fmt/ranges.h>

#include <flowrun/flow.hpp>
#include <flowrun/support/text.hpp>

#include "built_in/working_folder.hpp"
#include "flow/command.hpp"
#include "flow/worker.hpp"

namespace flowrun::cli {
namespace {

using namespace std::chrono_literals;
using Words = std::vector<std::string>;

/// A copy is so new that a write might not change a file's date.
void make_older(const fs::path& output) {
  const auto backdate = [](const fs::path& path) {
    fs::last_write_time(path, fs::last_write_time(path) - 1min);
  };
  if (fs::exists(output)) backdate(output);
  for (const auto& [name, type] :
       fs::is_directory(output) ? list_folder(output) : FolderListing()) {
    if (type != fs::file_type::symlink) backdate(output / name);
  }
}

/// Whether the path is in the current folder, and no link takes it out of there.
bool stays_here(const fs::path& path) {
  return *fs::weakly_canonical(fs::absolute(path)).lexically_relative(fs::current_path()).begin() !=
         "..";
}

void run_command(Task& task, const Words& command, const Words& paths, const std::string& folder,
                 const std::vector<Directory>& copy) {
  fs::current_path(WorkingFolder::of(folder, copy));
  std::vector<Outputs::Place> places;
  for (const fs::path path : paths) {
    places.push_back({path.filename(), path, !copy.empty() && stays_here(path)});
    // A copy has no empty folders.
    if (!copy.empty() && path.is_relative())
      fs::create_directories(fs::absolute(path).parent_path());
    if (places.back().is_private) make_older(path);
  }
  const auto began = parse_number<double>(variable(began_variable).value_or(""));
  Outputs outputs(task, places, copy.empty() ? began : std::nullopt);
  run_program(task, {.arguments = command, .environment = {{began_variable, std::nullopt}}},
              outputs);
  if (const Words missing = outputs.keep(); !missing.empty()) {
    throw StepFailed(
        {Failure::Kind::exception, fmt::format("did not write {}", fmt::join(missing, " "))});
  }
}

void exec(Flow& flow) {
  const auto command = flow.required<Words>("command", "The program and its arguments");
  const auto outputs = flow.param("outputs", Words{}, "Files and folders to keep");
  const WorkingFolder folder(flow);
  flow.step("command", run_command, {.cpus = all_cpus})(command, outputs, folder.path, folder.copy);
}

}  // namespace
}  // namespace flowrun::cli

int main(int argc, char** argv) { return flowrun::main(argc, argv, "exec", flowrun::cli::exec); }
