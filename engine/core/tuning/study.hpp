#pragma once

#include <functional>
#include <memory>

#include "core/tuning/history.hpp"
#include "core/tuning/pruners.hpp"
#include "core/tuning/tried_points.hpp"
#include "model/study_settings.hpp"

namespace flowrun {

class Sampler;

/// Answers the trials of one study from what the others did. It has no I/O and no clock: the same
/// calls give the same answers.
class Study {
 public:
  /// Gives values for one hyperparameter, the most promising first. That may take long, and shares
  /// nothing with the study. Call each one once, in the order that they were made, on any one
  /// thread.
  using Choosing = std::function<std::vector<Scalar>()>;

  /// The `borrowed` trials are of earlier studies. The sampler learns from them, and the best is
  /// tried again, but none of them can be this study's best.
  explicit Study(StudySettings settings, std::vector<TrialState> borrowed = {});

  /// Whether the limit on trials, and a grid, leave room for another.
  bool has_room() const;
  /// Returns the new trial's number. The trial is given the `earlier` suggestions when it asks.
  std::size_t add_trial(std::uint64_t seed, std::vector<Suggestion> earlier = {});

  /// The first half of answering a trial. It is empty if the value needs no sampler.
  Choosing consider(std::size_t trial, const std::string& name, const Domain& domain);
  /// The second half, with what the first gave. It repeats no point while others remain, unless the
  /// sampler is `random`. Throws `UsageError` if a grid or a first point does not fit the domain.
  Scalar decide(std::size_t trial, const std::string& name, const Domain& domain,
                const std::vector<Scalar>& candidates);
  /// Both halves at once.
  Scalar suggest(std::size_t trial, const std::string& name, const Domain& domain);

  void record(std::size_t trial, const Metric& metric);
  bool should_prune(std::size_t trial) const { return is_to_be_pruned(settings_, trials_, trial); }
  void succeed(std::size_t trial, Verdict verdict);
  void set_status(std::size_t trial, Status status);

  const StudySettings& settings() const { return settings_; }
  std::span<const TrialState> trials() const { return trials_; }
  const Front& front() const { return front_; }

 private:
  std::optional<Scalar> known_value(std::size_t trial, const std::string& name,
                                    const Domain& domain) const;
  Scalar choose(const TrialState& trial, const Domain& domain,
                const std::vector<Scalar>& candidates);

  StudySettings settings_;
  std::vector<TrialState> trials_;
  TriedPoints tried_;
  Front front_;
  /// The best point of the borrowed trials.
  Point inherited_;
  std::shared_ptr<Sampler> sampler_;
  /// The trials that have changed since the sampler was last told.
  std::set<std::size_t> changed_;
};

/// Takes the metric if it is part of a report. It forgets any later report, which is from an
/// attempt that failed. Until a step has an objective's part, that is NaN.
void add_report(TrialState& trial, const Goals& goals, const Metric& metric);

}  // namespace flowrun
