#pragma once

#include <flowrun/artifacts/document.hpp>
#include <flowrun/domain.hpp>

#include "model/goals.hpp"
#include "model/plan.hpp"

namespace flowrun {

enum class SamplerKind : std::uint8_t { automatic, gp, cmaes, tpe, sobol, random, grid };
enum class PrunerKind : std::uint8_t { median, halving, hyperband, none };

/// `StudyOptions`, once their values are known.
struct StudySettings {
  /// The inputs of a study's node, in order.
  enum class Input : std::uint8_t {
    trials,
    time,
    direction,
    sampler,
    pruner,
    min_reports,
    first,
    constraints,
    start_from,
  };

  std::size_t trials = 100;
  double seconds = 0;
  Goals goals{.objectives = {{}}};
  SamplerKind sampler = SamplerKind::automatic;
  PrunerKind pruner = PrunerKind::median;
  std::size_t min_reports = 1;
  std::vector<Point> first{};
  /// The addresses of earlier studies.
  std::vector<std::string> start_from{};

  /// Reads the inputs of a study's node. One that is null, or that an older plan lacks, keeps its
  /// default. Throws `UsageError`.
  static StudySettings from(const std::vector<Document>& inputs);
  /// Throws `UsageError` if the objectives do not fit the results of the study's node.
  void check_fit(const Plan& plan, const Plan::Node& study) const;
};

/// Whether the study gives lists over its Pareto front, and not the results of one trial.
bool gives_front(const Plan& plan, const Plan::Node& study);

}  // namespace flowrun
