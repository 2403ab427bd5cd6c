#pragma once

#include "core/tuning/history.hpp"
#include "core/tuning/parzen.hpp"

namespace flowrun {

/// A trial's request for its next hyperparameter.
struct Question {
  History history;
  /// One of `history`.
  const TrialState* trial;
  std::string_view name;
  const Domain* domain;
};

using Sampler = Scalar (*)(const Question&, Random&);

Scalar sample_at_random(const Question& question, Random& random);
/// The first value that leads to an untried point. Throws if the domain is continuous.
Scalar sample_from_grid(const Question& question, Random& random);
/// The tree-structured Parzen estimator.
Scalar sample_by_tpe(const Question& question, Random& random);

}  // namespace flowrun
