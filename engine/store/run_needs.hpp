#pragma once

#include "model/temporaries.hpp"
#include "store/catalog.hpp"

namespace flowrun {

/// What a stored run refers to outside the catalog.
struct RunNeeds {
  struct Need {
    /// Within the run, such as "train.1/model". An artifact that no task of the run made is called
    /// an input of the first task that takes it.
    std::string address;
    Artifact artifact;
    /// Set if the artifact is a temporary result, or is made of such.
    std::optional<Temporaries::Result> temporary{};
    /// Whether a running coordinator may be freeing the artifact.
    bool is_fleeting = false;

    /// `with_bulk` adds what is still left of a temporary's bulk. `before_reading` is as for
    /// `blobs_of`.
    std::set<Digest> blobs(const ArtifactStore& store, bool with_bulk,
                           const std::function<void(const Digest&)>& before_reading = {}) const;
    bool was_dropped(const ArtifactStore& store) const;
  };

  static RunNeeds of(Catalog& catalog, const RunRecord& run);

  /// Those that are not inline.
  std::vector<Need> artifacts{};
  std::set<Digest> programs{};
  /// Where the run's reused tasks have their attempts, metrics and logs.
  std::vector<TaskLocation> origins{};
};

}  // namespace flowrun
