#pragma once

#include "core/tuning/samplers/space.hpp"

namespace flowrun {

/// The tree-structured Parzen estimator's values for the trial's next hyperparameter, the most
/// promising first. `ranked` has the best trial first and the open ones last, so those count as
/// bad, which keeps parallel trials apart. It gives none until a trial with a result has asked for
/// it.
std::vector<Scalar> propose_by_tpe(const Trials& ranked, const TrialState& trial,
                                   std::string_view name, const Domain& domain, Random& random);

}  // namespace flowrun
