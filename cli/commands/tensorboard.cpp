#include <csignal>

#include <fmt/format.h>

#include <flowrun/artifacts/values.hpp>
#include <flowrun/formats/tensorboard.hpp>

#include "commands/commands.hpp"
#include "console.hpp"
#include "inspecting/browser.hpp"
#include "running/signals.hpp"

namespace flowrun::cli::commands {
namespace {

/// Keeps a folder of event files, one subfolder per task, in step with a run.
class EventMirror {
 public:
  EventMirror(Browser& browser, RunId run, fs::path folder)
      : browser_(&browser), run_(run), folder_(std::move(folder)) {}

  /// Writes what is new, and tells whether more may come.
  bool update() {
    const RunRecord run = browser_->catalog().run(run_);
    for (const TaskRecord& task : browser_->tasks(run)) update(task, run.started);
    return run.status == Status::running;
  }

  std::size_t task_count() const { return written_.size(); }

 private:
  struct Written {
    std::optional<EventFile> file;
    std::set<std::pair<std::string, std::int64_t>> points;
    bool has_graph = false;
  };

  Written& written_for(const TaskRecord& task) {
    Written& written = written_[task.name];
    if (!written.file) written.file.emplace(folder_ / task.name);
    return written;
  }

  void update(const TaskRecord& task, double started) {
    if (!complete_.insert(task.name).second) return;
    for (const Metric& point : browser_->catalog().metrics(task.origin)) {
      Written& written = written_for(task);
      if (written.points.emplace(point.name, point.step).second)
        written.file->add_scalar(point.name, point.value, point.step, point.time);
    }
    for (const auto& [name, artifact] : task.artifacts) {
      if (browser_->artifacts().envelope(artifact).type != type_tag<ModelGraph>()) continue;
      Written& written = written_for(task);
      if (!std::exchange(written.has_graph, true))
        written.file->add_graph(load_artifact<ModelGraph>(browser_->artifacts(), artifact),
                                started);
    }
    const bool is_open = task.status == Status::pending || task.status == Status::running;
    if (is_open) complete_.erase(task.name);
    if (!written_.contains(task.name)) return;
    written_[task.name].file->flush();
    if (!is_open) written_[task.name].file.reset();
  }

  Browser* browser_;
  RunId run_;
  fs::path folder_;
  std::map<std::string, Written> written_;
  std::set<std::string> complete_;
};

int serve(Browser& browser, const RunRecord& run, int port) {
  if (!find_program("tensorboard")) {
    throw UsageError(
        "tensorboard is not on PATH; install it with conda or pip, or write just the event files "
        "with -o FOLDER");
  }
  const TemporaryFolder folder;
  EventMirror mirror(browser, run.id, folder.path());
  bool more_to_come = mirror.update();
  catch_interrupts();
  Process server({.arguments = {"tensorboard", "--logdir", folder.path(), "--host", "127.0.0.1",
                                "--port", std::to_string(port), "--load_fast=false"}});
  for (int round = 1; interrupt_count() == 0; ++round) {
    if (const auto status = server.wait_for(std::chrono::milliseconds(200)))
      return status->ok() ? 0 : 1;
    if (more_to_come && round % 10 == 0) more_to_come = mirror.update();
  }
  server.send_signal(SIGTERM);
  server.wait_for(std::chrono::seconds(5));
  return interrupted_status;
}

}  // namespace

int tensorboard(Arguments arguments) {
  CommandLine line(
      "tensorboard [RUN] [OPTION]...",
      "Opens a run's metrics and model graphs in TensorBoard, following it while it runs.");
  std::string address;
  std::string output;
  std::optional<int> port;
  line.positional("RUN", address, optional_run_help, false);
  line.option("-o,--output", "FOLDER", into(output), "Only write the event files there");
  line.option("--port", "N", into_port(port),
              "The port on 127.0.0.1, or 0 for a free one (default: 6006)");
  line.parse(arguments);

  Browser browser;
  const RunRecord run = browser.run_only(address);
  if (output.empty()) return serve(browser, run, port.value_or(6006));
  EventMirror mirror(browser, run.id, output);
  mirror.update();
  if (mirror.task_count() == 0) throw Error(run.name() + " has recorded no metrics");
  tell(fmt::format("Wrote the events of {} to {}\n", counted(mirror.task_count(), "task"), output));
  return 0;
}

}  // namespace flowrun::cli::commands
