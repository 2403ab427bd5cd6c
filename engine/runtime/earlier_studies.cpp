#include "runtime/earlier_studies.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <flowrun/artifacts/inspect.hpp>
#include <flowrun/support/text.hpp>

#include "core/tuning/study.hpp"
#include "core/validate.hpp"

namespace flowrun {
namespace {

ValueId setting_of(const Plan::Node& study, StudySettings::Input input) {
  return study.inputs.at(static_cast<std::size_t>(input));
}

/// Null unless the value is a constant.
auto* cbor_of(auto& plan, ValueId value) {
  const auto found = std::ranges::find(plan.constants, value, &Plan::Constant::value);
  return found == plan.constants.end() ? nullptr : &found->cbor;
}

std::string sampler_in(const Plan& plan, const std::string& step) {
  const Plan::Node* trial = plan.find_step(step);
  if (trial && plan.is_trial(*trial)) {
    const Plan::Node& study = plan.nodes[plan.scopes[trial->scope].block];
    if (const std::string* cbor = cbor_of(plan, setting_of(study, StudySettings::Input::sampler)))
      return *cbor;
  }
  return to_cbor("auto");
}

/// Turns "tune/latest, tune/@good/trial" into "tune/7/trial,tune/3/trial".
std::string pinned(const std::string& addresses, Finder& finder) try {
  std::vector<std::string> studies;
  for (const std::string& text : split(trim(addresses), ',')) {
    const Address address = Address::parse(trim(text));
    const RunRecord run = finder.run(address);
    std::set<std::string> found;
    for (const TaskRecord& task : finder.tasks(run, address.task)) {
      if (task.trial) found.insert(run.name() + "/" + task.family());
    }
    if (found.empty()) throw UsageError(fmt::format("{} has no trials", trim(text)));
    if (found.size() > 1) {
      throw UsageError(
          fmt::format("{} has several studies; name one, such as {}", trim(text), *found.begin()));
    }
    studies.push_back(*found.begin());
  }
  return fmt::to_string(fmt::join(studies, ","));
} catch (const UsageError& error) {
  throw UsageError(
      fmt::format("cannot start a study from '{}': {}", one_line(addresses, 60), error.what()));
}

}  // namespace

TrialState state_of(const TaskRecord& trial, const Goals& goals, const ArtifactStore& store) {
  TrialState state{
      .status = trial.status, .seed = trial.key->prefix(), .suggestions = trial.trial->suggestions};
  if (trial.status == Status::succeeded)
    state.verdict = goals.judge(numbers_among(store, trial.artifacts));
  return state;
}

void load_reports(TrialState& state, const TaskRecord& trial, Catalog& catalog) {
  for (const Metric& metric : catalog.metrics(trial.origin))
    add_report(state, trial.trial->goals, metric);
}

void pin_study_settings(RunSpec& spec, const Plan& resumed, Finder& finder, ArtifactStore& store) {
  Plan& plan = spec.plan;
  if (std::ranges::count(plan.nodes, NodeKind::study, &Plan::Node::kind) == 0) return;
  for (const Plan::Node& study : plan.nodes) {
    if (study.kind != NodeKind::study) continue;
    std::string* sampler = cbor_of(plan, setting_of(study, StudySettings::Input::sampler));
    if (sampler && *sampler == to_cbor(""))
      *sampler = sampler_in(resumed, plan.nodes[plan.scopes[study.bodies[0]].nodes[0]].name);

    std::map<std::string, Document> given;
    for (const Plan::Parameter& each : plan.parameters) {
      if (std::ranges::count(study.inputs, each.value) > 0)
        given[each.name] = as_json(store, spec.inputs.parameters.at(each.name).value);
    }
    check_study_settings(plan, given);

    const ValueId earlier = setting_of(study, StudySettings::Input::start_from);
    if (std::string* cbor = cbor_of(plan, earlier); cbor && from_cbor(*cbor).is_string())
      *cbor = to_cbor(pinned(from_cbor(*cbor), finder));
    const auto parameter = std::ranges::find(plan.parameters, earlier, &Plan::Parameter::value);
    if (parameter == plan.parameters.end()) continue;
    Artifact& value = spec.inputs.parameters.at(parameter->name).value;
    if (const Document& text = given.at(parameter->name); text.is_string())
      value = save_document(store, pinned(text, finder), store.envelope(value).type);
  }
  spec.inputs.plan = to_text(plan);
}

std::vector<TrialState> borrow_trials(const std::vector<std::string>& addresses, const Goals& goals,
                                      Catalog& catalog, const ArtifactStore& store) {
  std::vector<TrialState> borrowed;
  for (const std::string& text : addresses) try {
      const Address address = Address::parse(text);
      const auto run =
          catalog.find_run(address.flow, parse_number<std::int64_t>(address.run).value_or(0));
      if (!run || address.task.empty()) throw UsageError("no study is at that FLOW/NUMBER/STEP");
      for (const TaskRecord& task : catalog.tasks(*run)) {
        if (!task.trial || task.family() != address.task) continue;
        TrialState state = state_of(task, goals, store);
        if (goals.objectives == task.trial->goals.objectives) load_reports(state, task, catalog);
        if (state.has_result()) borrowed.push_back(std::move(state));
      }
    } catch (const UsageError& error) {
      throw UsageError(fmt::format("cannot start from {}: {}", text, error.what()));
    }
  return borrowed;
}

}  // namespace flowrun
