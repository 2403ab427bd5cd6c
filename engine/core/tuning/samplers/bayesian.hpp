#pragma once

#include "core/tuning/samplers/space.hpp"

namespace flowrun {

/// The position at which Gaussian processes expect the most improvement: of the best loss or, with
/// several objectives, of the volume that the front dominates, times the chance of meeting all
/// constraints. `pending` has a row for each position that is being tried.
Vector most_promising(const Space& space, const Observations& seen, const Matrix& pending,
                      Index objectives, Random& random);

}  // namespace flowrun
