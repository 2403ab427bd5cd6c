// The flow behind `flowrun exec`.

#include <sys/stat.h>

#include <flowrun/flow.hpp>
#include <flowrun/support/text.hpp>

#include "built_in/working_folder.hpp"
#include "worker/worker.hpp"

namespace flowrun::cli {
namespace {

using namespace std::chrono_literals;
using Words = std::vector<std::string>;

/// The path itself, and all that is below it.
std::vector<fs::path> tree_at(const fs::path& path) {
  std::vector<fs::path> paths;
  if (fs::exists(path)) paths.push_back(path);
  if (fs::is_directory(path)) paths.insert(paths.end(), fs::recursive_directory_iterator(path), {});
  return paths;
}

/// Keeps the outputs that the command has written, and not what was there before it.
class Outputs {
 public:
  /// What has changed since `began` was written by an earlier attempt.
  Outputs(const Words& paths, std::optional<double> began) {
    for (const std::string& path : paths) {
      const Times times = times_in(path);
      const auto is_recent = [&](const auto& file) { return began && file.second.first >= *began; };
      before_.emplace_back(path, std::ranges::any_of(times, is_recent) ? Times() : times);
    }
  }

  /// Gives the names of those that it has not written.
  std::string keep(Task& task) const {
    std::string missing;
    for (const auto& [path, times] : before_) {
      if (!fs::exists(path) || times_in(path) == times) {
        missing += " " + path.native();
      } else if (fs::is_directory(path)) {
        task.keep(path.filename(), Directory(path));
      } else {
        task.keep(path.filename(), File(path));
      }
    }
    return missing;
  }

 private:
  /// When each file was last changed in any way, and the date that it bears.
  using Times = std::map<fs::path, std::pair<double, double>>;

  static Times times_in(const fs::path& output) {
    const auto seconds = [](timespec time) {
      return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
    };
    Times times;
    for (const fs::path& path : tree_at(output)) {
      struct stat facts{};
      if (::stat(path.c_str(), &facts) == 0)
        times[path] = {seconds(facts.st_ctim), seconds(facts.st_mtim)};
    }
    return times;
  }

  std::vector<std::pair<fs::path, Times>> before_;
};

/// A copy has no empty folders, and is so new that a write might not change a file's date.
void prepare_in_copy(const fs::path& output) {
  if (output.is_absolute()) return;
  fs::create_directories(fs::absolute(output).parent_path());
  for (const fs::path& path : tree_at(output))
    fs::last_write_time(path, fs::last_write_time(path) - 1min);
}

void run_command(Task& task, const Words& command, const Words& paths, const std::string& folder,
                 const std::vector<Directory>& copy) {
  fs::current_path(WorkingFolder::of(folder, copy));
  if (!copy.empty()) std::ranges::for_each(paths, prepare_in_copy);
  const auto began = parse_number<double>(variable(began_variable).value_or(""));
  const Outputs outputs(paths, copy.empty() ? began : std::nullopt);
  try {
    run_program(task, {.arguments = command, .environment = {{began_variable, std::nullopt}}});
  } catch (const StepFailed&) {
    outputs.keep(task);  // What a failed command left may be a week's work.
    throw;
  }
  if (const std::string missing = outputs.keep(task); !missing.empty()) {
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
