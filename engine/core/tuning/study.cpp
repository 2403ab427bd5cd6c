#include "core/tuning/study.hpp"

#include <fmt/format.h>

#include <flowrun/support/error.hpp>
#include <flowrun/support/text.hpp>

#include "core/tuning/samplers/sampler.hpp"

namespace flowrun {

Study::Study(StudySettings settings, std::vector<TrialState> borrowed)
    : settings_(std::move(settings)) {
  Front best;
  for (std::size_t i = 0; i < borrowed.size(); ++i) {
    borrowed[i].is_borrowed = true;
    if (borrowed[i].is_feasible()) best.consider(i, borrowed[i].verdict);
  }
  if (best.size() > 0) inherited_ = point_of(borrowed[best.leader()].suggestions);
  sampler_ = make_sampler(settings_, std::move(borrowed));
}

bool Study::has_room() const {
  return trials_.size() < settings_.trials &&
         (settings_.sampler != SamplerKind::grid || tried_.has_room());
}

std::size_t Study::add_trial(std::uint64_t seed, std::vector<Suggestion> earlier) {
  trials_.push_back({.seed = seed, .suggestions = std::move(earlier)});
  tried_.arrive(trials_.back().suggestions);
  changed_.insert(trials_.size() - 1);
  return trials_.size() - 1;
}

std::optional<Scalar> Study::known_value(std::size_t trial, const std::string& name,
                                         const Domain& domain) const {
  const Suggestion* earlier = trials_.at(trial).find(name);
  if (auto value = earlier ? domain.admit(earlier->value) : std::nullopt) return value;
  if (trial == settings_.first.size() && inherited_.contains(name))
    return domain.admit(inherited_.at(name));
  if (trial >= settings_.first.size() || !settings_.first[trial].contains(name)) return {};
  const Scalar& given = settings_.first[trial].at(name);
  if (auto value = domain.admit(given)) return value;
  throw UsageError(fmt::format("{}, which is to be tried first, is not one of its values",
                               one_line(to_string(given), 60)));
}

Study::Choosing Study::consider(std::size_t trial, const std::string& name, const Domain& domain) {
  if (settings_.sampler == SamplerKind::grid || known_value(trial, name, domain)) return {};
  std::map<std::size_t, TrialState> news;
  for (const std::size_t number : std::exchange(changed_, {})) news[number] = trials_[number];
  return [=, sampler = sampler_, news = std::move(news)]() mutable {
    for (auto& [number, state] : news) sampler->learn(number, std::move(state));
    return sampler->propose(trial, name, domain);
  };
}

Scalar Study::decide(std::size_t trial, const std::string& name, const Domain& domain,
                     const std::vector<Scalar>& candidates) {
  TrialState& state = trials_.at(trial);
  const std::optional<Scalar> known = known_value(trial, name, domain);
  if (const Suggestion* earlier = state.find(name); earlier && domain.admit(earlier->value))
    return *known;
  const Scalar value = known ? *known : choose(state, domain, candidates);
  tried_.leave(state.suggestions);
  // An earlier value no longer fits if the code has been edited since.
  std::erase_if(state.suggestions, [&](const Suggestion& each) { return each.name == name; });
  state.suggestions.push_back({name, domain, value});
  tried_.arrive(state.suggestions);
  changed_.insert(trial);
  return value;
}

Scalar Study::choose(const TrialState& trial, const Domain& domain,
                     const std::vector<Scalar>& candidates) {
  if (settings_.sampler == SamplerKind::random) return candidates.at(0);
  for (const Scalar& value : candidates) {
    if (!domain.size() || !tried_.is_exhausted(trial.suggestions, value)) return value;
  }
  if (!domain.size()) throw UsageError("a grid needs a step for each range of reals");
  return tried_.first_untried(trial.suggestions, domain)
      .value_or(candidates.empty() ? domain.at(0) : candidates[0]);
}

Scalar Study::suggest(std::size_t trial, const std::string& name, const Domain& domain) {
  const Choosing choosing = consider(trial, name, domain);
  return decide(trial, name, domain, choosing ? choosing() : std::vector<Scalar>());
}

void Study::record(std::size_t trial, const Metric& metric) {
  add_report(trials_.at(trial), settings_.goals, metric);
}

void Study::succeed(std::size_t trial, Verdict verdict) {
  set_status(trial, Status::succeeded);
  front_.consider(trial, trials_[trial].verdict = std::move(verdict));
}

void Study::set_status(std::size_t trial, Status status) {
  TrialState& state = trials_.at(trial);
  const bool was_open = state.is_open();
  state.status = status;
  if (was_open && !state.is_open()) tried_.leave(state.suggestions);
  changed_.insert(trial);
}

void add_report(TrialState& trial, const Goals& goals, const Metric& metric) {
  const std::size_t objective = objective_reported_by(metric.name).value_or(SIZE_MAX);
  if (objective >= goals.objectives.size()) return;
  if (objective == 0)
    trial.reports.erase(trial.reports.upper_bound(metric.step), trial.reports.end());
  Losses& losses = trial.reports[metric.step];
  losses.resize(goals.objectives.size(), NAN);
  losses[objective] = goals.objectives[objective].oriented(metric.value);
}

}  // namespace flowrun
