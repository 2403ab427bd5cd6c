#include "core/tuning/samplers/memory.hpp"

#include <algorithm>
#include <ranges>

namespace flowrun {
namespace {

constexpr std::size_t remembered_latest = 300;
constexpr std::size_t remembered_best_per_objective = 25;

}  // namespace

Memory::Memory(std::vector<TrialState> borrowed, std::size_t replay, std::size_t objectives)
    : borrowed_(borrowed.size()), replay_(replay), objectives_(objectives) {
  for (TrialState& trial : borrowed) note_ended(trials_.emplace_back(std::move(trial)));
}

void Memory::learn(std::size_t number, TrialState trial) {
  if (borrowed_ + number == trials_.size()) trials_.emplace_back();
  TrialState& known = trials_[borrowed_ + number];
  const bool has_ended = known.is_open() && !trial.is_open();
  known = std::move(trial);
  if (known.is_open() && !known.suggestions.empty()) open_[number] = &known;
  if (!has_ended) return;
  open_.erase(number);
  if (number == replay_ && known.status == Status::succeeded) align_borrowed(known);
  note_ended(known);
}

void Memory::note_ended(const TrialState& trial) {
  ended_.push_back(&trial);
  ranked_.clear();
  if (!trial.has_result()) return;
  ++results_;
  best_.push_back(&trial);
  best_ = best_first(std::move(best_));
  best_.resize(std::min(best_.size(), remembered_best_per_objective * objectives_));
}

// The best borrowed point has been tried again. Its scores may differ from before, with other
// data or code, and all borrowed ones are moved by as much.
void Memory::align_borrowed(const TrialState& again) {
  const auto borrowed = trials_ | std::views::take(borrowed_);
  const auto before = std::ranges::find_if(
      borrowed, [point = point_of(again.suggestions)](const TrialState& trial) {
        return trial.is_feasible() && point_of(trial.suggestions) == point;
      });
  if (before == borrowed.end()) return;
  for (std::size_t i = 0; i < again.verdict.losses.size(); ++i) {
    const double shift = again.verdict.losses[i] - before->verdict.losses[i];
    if (!std::isfinite(shift)) continue;
    for (TrialState& trial : borrowed) {
      if (trial.status == Status::succeeded) trial.verdict.losses[i] += shift;
      for (Losses& losses : std::views::values(trial.reports)) losses[i] += shift;
    }
  }
}

const Trials& Memory::ranked() {
  if (!ranked_.empty()) return ranked_;
  Trials trials = best_;
  const auto latest = std::span(ended_).last(std::min(ended_.size(), remembered_latest));
  trials.insert(trials.end(), latest.begin(), latest.end());
  // Ties are broken by the seed, since the order of ending may differ on resume.
  std::ranges::sort(trials, {}, [](const TrialState* trial) {
    return std::tuple(trial->seed, trial->is_borrowed, trial);
  });
  trials.erase(std::ranges::unique(trials).begin(), trials.end());
  return ranked_ = best_first(std::move(trials));
}

}  // namespace flowrun
