#include "model/study_settings.hpp"

#include <ranges>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <flowrun/artifacts/values.hpp>
#include <flowrun/support/text.hpp>

namespace flowrun {
namespace {

std::string text_of(const Document& setting, std::string_view name) {
  if (!setting.is_string()) throw UsageError(fmt::format("{} must be text", name));
  return setting.get<std::string>();
}

template <class T>
T named(const Document& setting, std::string_view noun, const std::map<std::string, T>& by_name) {
  const std::string name = text_of(setting, noun);
  if (const auto found = by_name.find(name); found != by_name.end()) return found->second;
  const auto names = std::views::keys(by_name);
  throw UsageError(fmt::format("there is no {} '{}'{}", noun, one_line(name, 60),
                               suggest(name, {names.begin(), names.end()})));
}

std::size_t positive(const Document& setting, std::string_view name) {
  if (!setting.is_number() || setting < 1)
    throw UsageError(fmt::format("{} must be at least 1", name));
  return setting.get<std::size_t>();
}

}  // namespace

StudySettings StudySettings::from(const std::vector<Document>& inputs) {
  StudySettings settings;
  const auto given = [&](Input input) {
    const auto position = static_cast<std::size_t>(input);
    return position < inputs.size() && !inputs[position].is_null() ? &inputs[position] : nullptr;
  };
  if (const auto* trials = given(Input::trials)) settings.trials = positive(*trials, "trials");
  if (const auto* time = given(Input::time)) {
    if (!time->is_number() || *time < 0) throw UsageError("the time must be finite, and 0 or more");
    settings.seconds = time->get<double>();
  }
  if (const auto* direction = given(Input::direction))
    settings.goals.objectives = Goals::parse_objectives(text_of(*direction, "direction"));
  if (const auto* sampler = given(Input::sampler);
      sampler && !text_of(*sampler, "sampler").empty()) {
    using enum SamplerKind;
    settings.sampler = named<SamplerKind>(*sampler, "sampler",
                                          {{"auto", automatic},
                                           {"gp", gp},
                                           {"cmaes", cmaes},
                                           {"tpe", tpe},
                                           {"sobol", sobol},
                                           {"random", random},
                                           {"grid", grid}});
  }
  if (const auto* pruner = given(Input::pruner)) {
    using enum PrunerKind;
    settings.pruner = named<PrunerKind>(
        *pruner, "pruner",
        {{"median", median}, {"halving", halving}, {"hyperband", hyperband}, {"none", none}});
  }
  if (const auto* reports = given(Input::min_reports))
    settings.min_reports = positive(*reports, "min_reports");
  if (const auto* first = given(Input::first))
    settings.first = decode<std::vector<Point>>(to_cbor(*first));
  if (const auto* constraints = given(Input::constraints))
    settings.goals.constraints = Goals::parse_constraints(text_of(*constraints, "constraints"));
  if (const auto* earlier = given(Input::start_from))
    settings.start_from = split(text_of(*earlier, "start_from"), ',');
  if (settings.sampler == SamplerKind::cmaes && settings.goals.objectives.size() > 1)
    throw UsageError("the sampler cmaes takes one objective; for several, use auto, gp or tpe");
  return settings;
}

void StudySettings::check_fit(const Plan& plan, const Plan::Node& study) const {
  if (!gives_front(plan, study) && goals.objectives.size() > 1)
    throw UsageError(
        "with several objectives no one trial is best; give the study's arguments to its .front()");
  // A report has no names, so it must not be in doubt which order its scores are in.
  std::vector<std::string> results;
  results.reserve(study.outputs.size());
  for (const ValueId output : study.outputs) results.push_back(plan.values[output].name);
  if (results.size() > 1) results.erase(results.begin() + 1);  // The hyperparameters
  auto previous = results.begin();
  for (const Goals::Objective& objective : goals.objectives) {
    const auto found = std::ranges::find(results, objective.name);
    if (found == results.end()) continue;
    if (found < previous) {
      throw UsageError(
          fmt::format("name the objectives in the order of the results and reports: {} before {}",
                      *found, *previous));
    }
    previous = found;
  }
}

bool gives_front(const Plan& plan, const Plan::Node& study) {
  const ValueId score = plan.scopes[study.bodies[0]].results[0];
  return plan.values[study.outputs[0]].type != plan.values[score].type;
}

}  // namespace flowrun
