#include <ranges>

#include "inspecting/trial_table.hpp"
#include "web/api/topics.hpp"

namespace flowrun::web {
namespace {

constexpr std::size_t most_instances = 500;
constexpr std::size_t most_trials = 5000;
constexpr std::size_t most_trial_curves = 150;

Document scalar_json(const Scalar& value) {
  return std::visit([](const auto& held) { return Document(held); }, value);
}

/// One for each hyperparameter, in the order that trials first asked for them.
Document axes_of(const std::vector<cli::TrialRow>& rows) {
  std::set<std::string> seen;
  Document axes = Document::array();
  for (const cli::TrialRow& row : rows) {
    for (const auto& [name, domain, value] : row.task.trial->suggestions) {
      if (!seen.insert(name).second) continue;
      axes.push_back({{"name", name},
                      {"log", domain.log},
                      {"is_choice", domain.kind == Domain::Kind::choice}});
    }
  }
  return axes;
}

Document objectives_of(const cli::TrialRow& row) {
  Document objectives = Document::array();
  for (std::size_t i = 0; i < row.scores.size(); ++i)
    objectives.push_back(
        {{"name", row.scores[i].name}, {"maximize", row.goals().objectives[i].maximize}});
  return objectives;
}

Document trial_json(const cli::TrialRow& row) {
  Document parameters = Document::object();
  for (const auto& [name, value] : row.parameters()) parameters[name] = scalar_json(value);
  Document scores = Document::array();
  for (std::size_t i = 0; i < row.scores.size(); ++i) scores.push_back(or_null(row.score(i)));
  Document results = Document::object();
  for (const auto& [name, value] : row.results) results[name] = value;
  return {{"task", row.task.name},
          {"number", row.task.indices().back()},
          {"status", name_of(row.task.status)},
          {"scores", scores},
          {"results", results},
          {"feasible", row.state.is_feasible()},
          {"front", row.is_on_front},
          {"seconds", or_null(row.seconds)},
          {"parameters", parameters}};
}

}  // namespace

Document topics::study(Request& request) {
  const RunIndex& index = request.index();
  const NodeId step = index.step_named(request.text("step"));
  // A study inside a foreach is one study for each branch.
  std::vector<std::string> instances;
  std::size_t instance_count = 0;
  for (const RunIndex::Entry& trial : index.tasks(step)) {
    const std::string name = index.name_of(trial);
    if (name.ends_with(".0") && ++instance_count <= most_instances)
      instances.push_back(name.substr(0, name.size() - 2));
  }
  std::string instance = request.text("instance");
  if (instance.empty()) instance = instances.empty() ? request.text("step") : instances[0];

  std::vector<cli::TrialRow> rows = cli::read_trials(request.browser(), request.run(), instance);
  Document json{
      {"step", request.text("step")},
      {"instance", instance},
      {"instances", instances},
      {"instance_count", instance_count},
      {"total", rows.size()},
      {"objectives", rows.empty() ? Document::array() : objectives_of(rows[0])},
      {"importances", cli::importances_as_json(cli::importances_of(request.browser(), rows))},
      {"axes", axes_of(rows)},
      {"trials", Document::array()},
      {"curves", Document::array()}};
  cli::sort_best_first(rows);
  for (const cli::TrialRow& row : rows | std::views::take(most_trials))
    json["trials"].push_back(trial_json(row));
  // Curves are taken evenly from all ranks, so they include the best trial and some pruned ones.
  const std::size_t stride =
      std::max<std::size_t>(1, (rows.size() + most_trial_curves - 1) / most_trial_curves);
  json["trials_with_curves"] = (rows.size() + stride - 1) / stride;
  for (std::size_t rank = 0; rank < rows.size(); rank += stride)
    add_curves(request, rows[rank].task, 100, json["curves"]);
  return json;
}

}  // namespace flowrun::web
