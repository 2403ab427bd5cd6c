#include <fmt/format.h>

#include "commands/commands.hpp"
#include "console.hpp"
#include "inspecting/browser.hpp"
#include "model/drawing.hpp"
#include "runtime/flow_source.hpp"

namespace flowrun::cli::commands {
namespace {

Captions statuses_of(const std::vector<TaskRecord>& tasks) {
  std::map<std::string, std::map<Status, std::size_t>> counts;
  for (const TaskRecord& task : tasks) ++counts[task.step()][task.status];
  Captions captions;
  for (const auto& [step, by_status] : counts) {
    std::vector<std::string> parts;
    for (const auto& [status, count] : by_status)
      parts.push_back(fmt::format("{} {}", count, name_of(status)));
    captions[step] = list_briefly(parts, parts.size());
  }
  return captions;
}

bool is_run(const std::string& word) {
  const std::vector<std::string> parts = split(word, '/');
  if (parts.empty() || parts.size() > 2 || fs::exists(word)) return false;
  const std::string& run = parts.back();
  return run == "latest" || run == "latest-successful" || run.starts_with('@') ||
         (parts.size() == 2 && parse_number<int>(run));
}

}  // namespace

int graph(Arguments arguments) {
  CommandLine line("graph FLOW|RUN [--format dot|mermaid]",
                   "Draws a flow, or a run with its tasks' statuses.");
  std::string subject;
  std::string format = "dot";
  line.positional("FLOW|RUN", subject, "A flow as `run` takes it, or a run such as FLOW/latest");
  line.option("--format", "dot|mermaid", into(format), "The language to draw it in (default: dot)");
  line.parse(arguments);
  if (format != "dot" && format != "mermaid")
    throw UsageError("there is no format '" + format + "'" + suggest(format, {"dot", "mermaid"}));

  const auto draw = format == "dot" ? to_dot : to_mermaid;
  if (is_run(subject)) {
    Browser browser;
    const RunRecord run = browser.run_only(subject);
    print(draw(browser.plan(run), statuses_of(browser.tasks(run))));
  } else {
    print(draw(checked_plan(find_flow(subject)), {}));
  }
  return 0;
}

}  // namespace flowrun::cli::commands
