#pragma once

#include <deque>

#include "core/tuning/history.hpp"

namespace flowrun {

/// A sampler's copy of a study's trials. Pointers to them stay valid.
class Memory {
 public:
  /// `replay` is the number of the trial that tries the best borrowed point again.
  Memory(std::vector<TrialState> borrowed, std::size_t replay, std::size_t objectives);

  /// Takes a trial that is new or has changed. New trials come in the order of their numbers.
  void learn(std::size_t number, TrialState trial);

  const TrialState& trial(std::size_t number) const { return trials_.at(borrowed_ + number); }
  std::size_t borrowed() const { return borrowed_; }
  /// How many trials have a result, with the borrowed ones.
  std::size_t results() const { return results_; }
  /// The open trials that have values, by number.
  const std::map<std::size_t, const TrialState*>& open() const { return open_; }
  /// All trials that have ended, in the order that they did, after the borrowed ones.
  std::span<const TrialState* const> ended() const { return ended_; }
  /// Only the latest and the best of those, so that a long study does not slow down. Best first.
  const Trials& ranked();

 private:
  void note_ended(const TrialState& trial);
  void align_borrowed(const TrialState& again);

  /// The borrowed trials, and then the study's own by number.
  std::deque<TrialState> trials_;
  std::size_t borrowed_;
  std::size_t replay_;
  std::size_t objectives_;
  std::size_t results_ = 0;
  std::map<std::size_t, const TrialState*> open_;
  Trials ended_;
  Trials best_;
  /// Empty once it is out of date.
  Trials ranked_;
};

}  // namespace flowrun
