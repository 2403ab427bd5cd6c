// The flow behind `flowrun exec`.

#include <flowrun/flow.hpp>

#include "built_in/working_folder.hpp"
#include "worker/worker.hpp"

namespace flowrun::cli {
namespace {

using Words = std::vector<std::string>;

/// Gives the names of those that are missing.
std::string keep_outputs(Task& task, const Words& outputs) {
  std::string missing;
  for (const fs::path path : outputs) {
    if (fs::is_directory(path)) {
      task.keep(path.filename(), Directory(path));
    } else if (fs::exists(path)) {
      task.keep(path.filename(), File(path));
    } else {
      missing += " " + path.native();
    }
  }
  return missing;
}

void run_command(Task& task, const Words& command, const Words& outputs, const std::string& folder,
                 const std::vector<Directory>& copy) {
  fs::current_path(WorkingFolder::of(folder, copy));
  for (const fs::path output : copy.empty() ? Words() : outputs) {  // A copy has no empty folders.
    if (output.is_relative()) fs::create_directories(fs::absolute(output).parent_path());
  }
  try {
    run_program(task, {.arguments = command});
  } catch (const StepFailed&) {
    keep_outputs(task, outputs);  // What a failed command left may be a week's work.
    throw;
  }
  if (const std::string missing = keep_outputs(task, outputs); !missing.empty()) {
    throw StepFailed({Failure::Kind::exception, "did not write" + missing});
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
