#include "model/goals.hpp"

#include <cmath>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <flowrun/artifacts/document.hpp>
#include <flowrun/artifacts/store.hpp>
#include <flowrun/support/error.hpp>
#include <flowrun/support/text.hpp>

#include "model/records.hpp"

namespace flowrun {
namespace {

const NamedNumber& number_called(const std::string& name, const std::vector<NamedNumber>& numbers) {
  const auto found = std::ranges::find(numbers.rbegin(), numbers.rend(), as_artifact_name(name),
                                       &NamedNumber::name);
  if (found != numbers.rend()) return *found;
  std::vector<std::string> names(numbers.size());
  std::ranges::transform(numbers, names.begin(), &NamedNumber::name);
  throw UsageError(
      fmt::format("no result that is a number is called '{}'{}", name, suggest(name, names)));
}

}  // namespace

std::vector<NamedNumber> numbers_among(const ArtifactStore& store,
                                       const std::vector<NamedArtifact>& artifacts) {
  std::vector<NamedNumber> numbers;
  for (const auto& [name, artifact] : artifacts) {
    if (!artifact.inline_envelope()) continue;
    const Envelope envelope = store.envelope(artifact);
    if (envelope.format != formats::value) continue;
    if (const Document value = load_document(store, artifact); value.is_number())
      numbers.push_back({name.substr(0, name.find(kept_suffix)), value.get<double>()});
  }
  return numbers;
}

std::string as_artifact_name(std::string name) {
  std::ranges::replace(name, '/', '_');
  return name;
}

double Verdict::violation() const {
  double sum = 0;
  for (const double excess : excesses) sum += excess <= 0 ? 0 : excess;
  const auto is_nan = [](double value) { return std::isnan(value); };
  return is_nan(sum) || std::ranges::any_of(losses, is_nan) ? HUGE_VAL : sum;
}

std::vector<Goals::Objective> Goals::parse_objectives(std::string_view text) {
  std::vector<Objective> objectives;
  for (const std::string& part : split(text, ',')) {
    const std::string_view entry = trim(part);
    const std::string_view direction = entry.substr(0, entry.find(' '));
    if (direction != "minimize" && direction != "maximize") {
      throw UsageError(fmt::format("there is no direction '{}'{}", one_line(direction, 60),
                                   suggest(direction, {"maximize", "minimize"})));
    }
    const std::string name(trim(entry.substr(direction.size())));
    if (!name.empty() && std::ranges::count(objectives, name, &Objective::name) > 0)
      throw UsageError(fmt::format("'{}' is an objective twice", one_line(name, 60)));
    objectives.push_back({name, direction == "maximize"});
  }
  if (objectives.empty()) throw UsageError("the direction is empty; give minimize or maximize");
  return objectives;
}

std::vector<Goals::Constraint> Goals::parse_constraints(std::string_view text) {
  std::vector<Constraint> constraints;
  for (const std::string& entry : split(trim(text), ',')) {
    const std::size_t sign = std::min(entry.find_first_of("<>"), entry.size());
    const std::string name(trim(entry.substr(0, sign)));
    const std::string rest = entry.substr(std::min(sign + 1, entry.size()));
    const bool is_strict = !rest.starts_with('=');
    const auto bound = parse_number<double>(trim(rest.substr(is_strict ? 0 : 1)));
    if (name.empty() || !bound || !std::isfinite(*bound)) {
      throw UsageError(fmt::format("'{}' is no constraint; write NAME <= NUMBER or NAME >= NUMBER",
                                   one_line(trim(entry), 60)));
    }
    const bool is_upper = entry[sign] == '<';
    const double inwards = is_upper ? -HUGE_VAL : HUGE_VAL;
    constraints.push_back({name, is_upper, is_strict ? std::nextafter(*bound, inwards) : *bound});
  }
  return constraints;
}

std::vector<NamedNumber> Goals::scores_in(const std::vector<NamedNumber>& numbers) const {
  std::vector<NamedNumber> scores;
  for (const Objective& objective : objectives) {
    if (objective.name.empty() && scores.size() >= numbers.size()) {
      throw UsageError(fmt::format("the direction has {}, but the results have {}",
                                   counted(objectives.size(), "objective"),
                                   counted(numbers.size(), "number")));
    }
    scores.push_back(objective.name.empty() ? numbers[scores.size()]
                                            : number_called(objective.name, numbers));
  }
  return scores;
}

Verdict Goals::judge(const std::vector<NamedNumber>& numbers) const {
  Verdict verdict;
  for (const NamedNumber& score : scores_in(numbers))
    verdict.losses.push_back(objectives[verdict.losses.size()].oriented(score.value));
  for (const auto& [name, is_upper, bound] : constraints) {
    const double value = number_called(name, numbers).value;
    verdict.excesses.push_back(is_upper ? value - bound : bound - value);
  }
  return verdict;
}

}  // namespace flowrun
