#pragma once

#include <flowrun/artifacts/store.hpp>
#include <flowrun/support/error.hpp>

#include "model/records.hpp"
#include "store/finder.hpp"
#include "store/loss_check.hpp"

namespace flowrun::cli {

/// A `Finder` that also puts what it finds into words.
class Browser : public Finder {
 public:
  explicit Browser(StoreFolder store = StoreFolder::locate()) : Finder(std::move(store)) {}

  std::optional<AttemptRecord> last_attempt(const TaskRecord& task);
  /// Describes an artifact for a listing. If the artifact cannot be read, the preview says so.
  Envelope outline(const Artifact& artifact) const;
  std::string preview(const Artifact& artifact) const { return outline(artifact).preview; }
  /// What stands for an artifact that cannot be read. The first such cause is told to the user.
  Envelope outline_of_unreadable(const Artifact& artifact, const Error& cause) const;
  /// The foreach items and loop states that the task was run for.
  std::string describe_items(const TaskRecord& task) const;

 private:
  mutable bool has_told_cause_ = false;
  mutable Outages outages_;
};

}  // namespace flowrun::cli
