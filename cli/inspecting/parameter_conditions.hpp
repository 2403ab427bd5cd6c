#pragma once

#include <flowrun/artifacts/store.hpp>

#include "model/records.hpp"

namespace flowrun::cli {

/// Has the filter accept only runs whose parameters meet all the conditions, such as `epochs=3`,
/// `rates=0.1,0.01`, `optimizer!=sgd` or `rate<1e-3`. A value is written as it would be to run the
/// flow, and a file goes by its name. A run that lacks the parameter meets no condition on it.
///
/// Throws `UsageError` if one is malformed. `store` must outlive the filter.
void require_parameters(RunFilter& filter, const std::vector<std::string>& conditions,
                        const ArtifactStore& store);

}  // namespace flowrun::cli
