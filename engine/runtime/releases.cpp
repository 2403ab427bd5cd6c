#include "runtime/releases.hpp"

namespace flowrun {

Releases::Releases(const StoreFolder& store, Recorder& recorder, Inbox& inbox)
    : recorder_(&recorder),
      inbox_(&inbox),
      store_(BlobStore(store.blobs()), store.scratch()),
      thread_(inbox) {}

void Releases::checkpoint_saved(TaskId task, const Checkpoint& checkpoint) {
  replace_checkpoint(task, checkpoint.artifacts());
  checkpoints_[task] = checkpoint;
}

void Releases::attempt_ended(TaskId task, const Result& result) {
  if (!result.failure && checkpoints_.contains(task)) replace_checkpoint(task, result.artifacts());
  checkpoints_.erase(task);
  if (!result.failure && !result.owner.name.empty()) results_[task] = result;
}

void Releases::replace_checkpoint(TaskId task, std::vector<Artifact> successors) {
  if (!checkpoints_.contains(task)) return;
  after_commit([this, old = checkpoints_.at(task), successors = std::move(successors)] {
    free_replaced(store_, old.owner, old.state, successors);
  });
}

void Releases::used(TaskId task, const Temporaries::Result& temporary) {
  if (!results_.contains(task)) return;
  after_commit([this, temporary, result = results_.at(task)] {
    std::vector<Artifact> others = result.artifacts();
    others.erase(others.begin() + static_cast<std::ptrdiff_t>(temporary.output));
    std::set<Digest> blobs =
        TemporaryBlobs(store_, result.outputs.at(temporary.output), temporary.is_unfolded).bulk;
    for (const Artifact& other : others) {
      const TemporaryBlobs left(store_, other, false);  // It may have been dropped already.
      std::erase_if(blobs, [&](const Digest& digest) {
        return left.outline.contains(digest) || left.bulk.contains(digest);
      });
    }
    store_.blobs().free(result.owner, blobs);
  });
}

void Releases::after_commit(Work work) {
  ++unfinished_;
  recorder_->then([this, work = std::move(work)] {
    thread_.post([this, work] {
      try {
        work();
      } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): `gc` frees what is left
      }
      inbox_->post([this] { --unfinished_; });
    });
  });
}

}  // namespace flowrun
