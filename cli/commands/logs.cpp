#include "store/logs.hpp"

#include <algorithm>
#include <fstream>
#include <ranges>
#include <thread>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "commands/commands.hpp"
#include "console.hpp"
#include "inspecting/browser.hpp"
#include "running/output.hpp"

namespace flowrun::cli::commands {
namespace {

struct Log {
  std::string task;
  int attempt;
  fs::path path;
};

std::vector<Log> logs_of(const Browser& browser, const std::vector<TaskRecord>& tasks,
                         std::optional<int> only) {
  std::vector<Log> logs;
  for (const TaskRecord& task : tasks) {
    for (int attempt = 1; attempt <= task.attempts; ++attempt) {
      if (only.value_or(attempt) == attempt)
        logs.push_back({task.name, attempt, browser.store().log(task.origin, attempt)});
    }
  }
  return logs;
}

/// The whole lines of one rank, without their labels. They are taken off the front of `text`.
std::string take_lines_of(std::size_t rank, std::string& text) {
  std::string lines;
  std::vector<std::string> all = split(text, '\n');
  if (all.empty()) return "";
  text = all.back();
  all.pop_back();
  for (const std::string& line : all) {
    if (const auto own = line_of_rank(line, rank)) lines += std::string(*own) + "\n";
  }
  return lines;
}

/// Prints what logs have gained since the last time.
class LogPrinter {
 public:
  /// Without labels, the bytes come out exactly.
  LogPrinter(bool labelled, std::optional<std::size_t> rank) : labelled_(labelled), rank_(rank) {}

  void catch_up(const Log& log) {
    std::ifstream file(log.path, std::ios::binary);
    std::streamoff& offset = offsets_[log.path];
    file.seekg(offset);
    std::vector<char> buffer(1 << 16);
    while (file.read(buffer.data(), std::ssize(buffer)).gcount() > 0) {
      if (offset == 0 && log.attempt > 1)
        tell(fmt::format("--- attempt {} of {}\n", log.attempt, log.task));
      std::string bytes(buffer.data(), static_cast<std::size_t>(file.gcount()));
      if (rank_) bytes = take_lines_of(*rank_, unfinished_[log.path] += bytes);
      offset += file.gcount();
      labelled_ ? relay_.add(log.task, "[" + log.task + "] ", bytes) : print(bytes);
    }
    relay_.release(log.task);
  }

  void finish() {
    relay_.end_line();
    for (std::string& rest : std::views::values(unfinished_)) {
      if (!rest.empty()) print(take_lines_of(*rank_, rest += '\n'));
    }
  }

 private:
  bool labelled_;
  std::optional<std::size_t> rank_;
  std::map<fs::path, std::string> unfinished_;
  OutputRelay relay_{print};
  std::map<fs::path, std::streamoff> offsets_;
};

bool is_over(const TaskRecord& task) {
  return task.status != Status::pending && task.status != Status::running;
}

}  // namespace

int logs(Arguments arguments) {
  CommandLine line("logs [ADDRESS] [OPTION]...",
                   "Prints what tasks wrote to standard output and error: exactly for one task, "
                   "and with labels for a step or a run.");
  std::string text;
  std::optional<int> attempt;
  std::optional<std::size_t> rank;
  bool follow = false;
  bool json = false;
  line.positional("ADDRESS", text, "FLOW/RUN/TASK or its start (default: the newest run)", false);
  line.flag("-f,--follow", follow, "Go on printing until the tasks have ended");
  line.option("--attempt", "N", into(attempt, 1), "Only this attempt, counted from 1");
  line.option("--rank", "N", into(rank, 0),
              "Only this node of a task that has several, counted from 0");
  line.flag("--json", json, "Print JSON");
  line.parse(arguments);
  if (json && follow) throw UsageError("--json and --follow do not go together");

  Browser browser;
  const Address address = Address::parse(text);
  if (!address.artifact.empty())
    throw UsageError("an artifact has no log; leave out /" + address.artifact);
  RunRecord run = browser.run(address);
  if (json) {
    Document entries = Document::array();
    for (const Log& log : logs_of(browser, browser.tasks(run, address.task), attempt)) {
      std::string all = try_read_file(log.path).value_or("");
      entries.push_back({{"task", log.task},
                         {"attempt", log.attempt},
                         {"text", rank ? take_lines_of(*rank, all) : all}});
    }
    print_json(entries);
    return 0;
  }

  const Plan plan = browser.plan(run);
  const Plan::Node* step = plan.find_step(address.task.substr(0, address.task.find('.')));
  const bool is_one_task = step ? std::cmp_equal(plan.indexed_scopes(*step).size(),
                                                 std::ranges::count(address.task, '.'))
                                : plan.nodes.size() == 1;
  LogPrinter printer(!is_one_task, rank);
  for (bool waiting = true; waiting; run = browser.catalog().run(run.id)) {
    waiting = follow && run.status == Status::running;
    const bool is_yet_to_appear =
        waiting && step && is_one_task && !browser.catalog().find_task(run, address.task);
    const auto tasks =
        is_yet_to_appear ? std::vector<TaskRecord>() : browser.tasks(run, address.task);
    for (const Log& log : logs_of(browser, tasks, attempt)) printer.catch_up(log);
    if (is_one_task && !tasks.empty() && is_over(tasks[0])) break;
    if (waiting) std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
  printer.finish();
  return 0;
}

}  // namespace flowrun::cli::commands
