#pragma once

#include "catalog/catalog.hpp"

namespace flowrun {

/// What inspecting and resuming a run takes.
struct RunContents {
  /// Oldest first: those that it resumes, those that their reused tasks came from, and itself.
  std::vector<RunRecord> runs{};
  /// The parameters, inputs, results and checkpoints of them all.
  std::vector<Artifact> artifacts{};
  std::set<Digest> programs{};
};

/// Throws if the catalog lacks something that the run refers to.
RunContents contents_of(Catalog& catalog, RunId id);

}  // namespace flowrun
