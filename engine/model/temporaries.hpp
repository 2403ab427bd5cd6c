#pragma once

#include <map>
#include <set>

#include <flowrun/artifacts/store.hpp>

#include "model/plan.hpp"

namespace flowrun {

/// Where the results of a plan's `temporary` steps go. A result that nothing takes is no temporary.
class Temporaries {
 public:
  struct Result {
    /// Its position among its step's results.
    std::size_t output = 0;
    /// It has been used once these completions are settled, in the pass of `scope` around its task.
    ScopeId scope = Plan::root;
    std::set<ValueId> last_uses{};
    /// Whether the engine reads it, as it does the list of a foreach.
    bool is_unfolded = false;
  };

  Temporaries() = default;
  explicit Temporaries(const Plan& plan);

  bool empty() const { return by_step_.empty(); }
  std::span<const Result> made_by(NodeId step) const;
  /// The temporary that the value is, holds or is an item of. Null if there is none.
  const Result* in(ValueId value) const;
  bool are_taken_by(const Plan::Node& step) const;

 private:
  std::map<NodeId, std::vector<Result>> by_step_;
  std::map<ValueId, Result> by_value_;
};

/// The blobs of a temporary result.
struct TemporaryBlobs {
  /// `before_reading` is as for `blobs_of`, and is called for the outline only.
  TemporaryBlobs(const ArtifactStore& store, const Artifact& artifact, bool is_unfolded,
                 const std::function<void(const Digest&)>& before_reading = {});

  /// What stays, so that the result can be shown and its tasks can be reused.
  std::set<Digest> outline;
  /// What is dropped, as far as that is still known.
  std::set<Digest> bulk;

  bool is_whole(const BlobStore& blobs) const;
};

}  // namespace flowrun
