#pragma once

#include <flowrun/artifacts/document.hpp>

#include "core/tuning/history.hpp"
#include "core/tuning/samplers.hpp"

namespace flowrun {

/// `StudyOptions`, once their values are known.
struct StudySettings {
  std::size_t trials = 100;
  double seconds = 0;
  bool maximize = false;
  Sampler sampler = sample_by_tpe;
  Pruner pruner = prune_below_median;
  std::size_t min_reports = 1;
  std::vector<Point> first{};

  /// Reads the inputs of a study's node. A null input keeps its default. Throws `UsageError`.
  static StudySettings from(const std::vector<Document>& inputs);
};

/// Answers the trials of one study from what the others did. It has no I/O and no clock: the same
/// calls give the same answers.
class Study {
 public:
  explicit Study(StudySettings settings) : settings_(std::move(settings)) {}

  /// Whether the limit on trials, and a grid, leave room for another.
  bool has_room() const;
  /// Returns the new trial's number. The trial is given the `earlier` suggestions when it asks.
  std::size_t add_trial(std::uint64_t seed, std::vector<Suggestion> earlier = {});

  /// Throws `UsageError` if the sampler or a first point does not fit the domain.
  Scalar suggest(std::size_t trial, const std::string& name, const Domain& domain);
  /// Forgets any later report, which is from an attempt that failed.
  void report(std::size_t trial, std::int64_t step, double score);
  bool should_prune(std::size_t trial) const;
  void succeed(std::size_t trial, double score);
  void set_status(std::size_t trial, Status status) { trials_.at(trial).status = status; }

  const StudySettings& settings() const { return settings_; }
  History trials() const { return trials_; }
  /// The earliest trial with the best score, among the trials that succeeded.
  std::optional<std::size_t> best() const { return best_; }
  double score_of(std::size_t trial) const { return oriented(trials_.at(trial).loss); }

 private:
  /// Turns a score into a loss, and back.
  double oriented(double value) const { return settings_.maximize ? -value : value; }
  std::optional<Scalar> first_value(std::size_t trial, const std::string& name,
                                    const Domain& domain) const;

  StudySettings settings_;
  std::vector<TrialState> trials_;
  std::vector<std::uint64_t> seeds_;
  std::optional<std::size_t> best_;
};

Point point_of(const std::vector<Suggestion>& suggestions);

}  // namespace flowrun
