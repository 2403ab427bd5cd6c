#pragma once

// Internal to flowrun: any release may change what is here.

#include <set>
#include <span>

#include <flowrun/artifacts/store.hpp>

namespace flowrun {

/// Every blob that the artifacts need. `before_reading` is called for each envelope's blob before
/// it is read, so that it can be brought in first.
std::set<Digest> blobs_of(const ArtifactStore& store, std::span<const Artifact> artifacts,
                          const std::function<void(const Digest&)>& before_reading = {});

}  // namespace flowrun
