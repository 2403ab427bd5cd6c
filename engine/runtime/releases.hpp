#pragma once

#include <unordered_map>

#include "model/temporaries.hpp"
#include "protocol/frames.hpp"
#include "runtime/recorder.hpp"
#include "store/store_folder.hpp"

namespace flowrun {

/// Frees replaced checkpoints and used temporary results while a run goes on, on a thread of its
/// own. Nothing is freed before the catalog has stopped needing it, so call each function after
/// giving the recorder the change.
class Releases {
 public:
  Releases(const StoreFolder& store, Recorder& recorder, Inbox& inbox);

  void checkpoint_saved(TaskId task, const Checkpoint& checkpoint);
  void attempt_ended(TaskId task, const Result& result);
  void used(TaskId task, const Temporaries::Result& temporary);

  void hurry() { thread_.hurry(); }
  bool is_idle() const { return unfinished_ == 0; }

 private:
  void replace_checkpoint(TaskId task, std::vector<Artifact> successors);
  void after_commit(Work work);

  Recorder* recorder_;
  Inbox* inbox_;
  ArtifactStore store_;
  /// The last checkpoint of each running attempt.
  std::unordered_map<TaskId, Checkpoint> checkpoints_;
  /// The results of the tasks that have made temporary ones in this run.
  std::unordered_map<TaskId, Result> results_;
  std::size_t unfinished_ = 0;
  Helper thread_;
};

}  // namespace flowrun
