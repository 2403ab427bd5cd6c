#include "inspecting/run_diff.hpp"
#include "web/api/topics.hpp"

namespace flowrun::web {
namespace {

constexpr std::size_t most_diff_lines = 5000;

/// The run that was asked for, else the one that this resumes, else the flow's previous run.
std::optional<RunRecord> baseline_of(Request& request) {
  const RunRecord& run = request.run();
  if (const std::string asked = request.text("against"); !asked.empty())
    return request.browser().run_only(asked);
  if (auto resumed = request.catalog().find_run(run.resumed_from.value_or(0))) return resumed;
  return first_of(
      request.catalog().runs({.flow = run.flow, .started_before = run.started, .limit = 1}));
}

}  // namespace

Document topics::code(Request& request) {
  const RunRecord& run = request.run();
  Document json{{"files", Document::array()}, {"changes", Document::array()}};
  for (const auto& [name, file] : request.catalog().kept_code(run.id))
    json["files"].push_back(request.link(std::string(Address::code_task), name, file));
  const std::optional<RunRecord> baseline = baseline_of(request);
  if (!baseline) return json;

  for (const cli::Comparison& row : cli::compare_code(request.browser(), *baseline, run)) {
    if (!row.differs()) continue;
    json["changes"].push_back(
        {{"name", row.name}, {"was", row.sides[0].has_value()}, {"is", row.sides[1].has_value()}});
  }
  const std::string edits = cli::edited_lines(request.browser(), *baseline, run);
  std::vector<std::string> lines = split(trim(edits), '\n');
  json["line_count"] = lines.size();
  lines.resize(std::min(lines.size(), most_diff_lines));
  json.update({{"against", baseline->name()}, {"lines", lines}});
  return json;
}

}  // namespace flowrun::web
