#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <flowrun/artifacts/values.hpp>
#include <flowrun/detail/task_facts.hpp>

namespace flowrun {

/// The running task, as a step sees it: take a `Task&` as the first argument. `metric`, `progress`,
/// `notice` and `stopping` may be called from any thread.
class Task {
 public:
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  virtual ~Task() = default;

  /// Such as "scale_tuning_gpu/3".
  const std::string& run() const { return facts_.run; }
  /// Such as "train.1".
  const std::string& name() const { return facts_.name; }
  /// Counts from 1 in each run.
  int attempt() const { return facts_.attempt; }
  /// Follows from the run's seed and, unless the step has `same_seed`, the task's inputs. So it is
  /// the same on retry and on resume.
  std::uint64_t seed() const { return facts_.seed; }
  /// How many threads the task should keep busy.
  int cpus() const { return facts_.cpus; }
  /// How many machines run the task, and which of them this is. Only rank 0 gives results,
  /// checkpoints and metrics, and every rank can `restore` its checkpoint.
  int nodes() const { return facts_.nodes > 0 ? facts_.nodes : 1; }
  int rank() const { return facts_.rank; }

  /// The GPUs leased to the task, as they stand in its `CUDA_VISIBLE_DEVICES`.
  const std::vector<std::string>& gpus() const { return facts_.gpus; }
  /// "cuda:0" if the task has a GPU, else "cpu".
  std::string device() const { return facts_.gpus.empty() ? "cpu" : "cuda:0"; }
  /// Whether the user forbade falling back from a GPU to the CPU.
  bool requires_gpu() const { return facts_.require_gpu; }

  /// Whether the task has been told to stop. If so, save a checkpoint within `grace()`, and return
  /// or throw: nothing that the step returns then counts as a result. It is cheap enough to call
  /// for every batch. Until a step first asks, SIGTERM ends it at once.
  virtual bool stopping() { return false; }
  std::chrono::milliseconds grace() const {
    return std::chrono::milliseconds(facts_.grace_milliseconds);
  }

  /// A folder of the attempt's own, removed once the step's results are stored.
  const fs::path& scratch();

  /// Records one point of a series. Without a `step`, the points count from 0, and after `restore`
  /// they go on from where the checkpoint was made.
  void metric(const std::string& name, double value, std::optional<std::int64_t> step = {}) {
    report_metric(name, value, step);
  }
  /// Cheap enough to call for every batch.
  void progress(std::uint64_t done, std::uint64_t total, std::string_view unit = "items") {
    report_progress(done, total, unit);
  }
  /// Tells the user something once, however many tasks say it.
  void notice(const std::string& text) { report_notice(text); }

  /// Stores an artifact beside the step's results, for inspection. No other step can read it.
  template <Storable T>
  void keep(const std::string& name, const T& value) {
    keep_artifact(name, save_artifact(*store_, value));
  }
  /// Like `keep`, for an artifact that is already in `store()`.
  virtual void keep_artifact(const std::string& name, const Artifact& artifact) = 0;

  /// Replaces the task's checkpoint, and returns once the new one is durable. The old one is freed.
  template <Storable T>
  void checkpoint(const T& state) {
    const OwnerScope owner(checkpoint_owner());
    checkpoint_artifact(save_artifact(*store_, state));
  }
  /// The last checkpoint, whether of this attempt, an earlier one, or the run that was resumed.
  template <Storable T>
  std::optional<T> restore() {
    if (const auto state = restore_artifact()) return load_artifact<T>(*store_, *state);
    return std::nullopt;
  }
  /// Like `checkpoint` and `restore`, for an artifact in `store()`.
  void checkpoint_artifact(const Artifact& state) {
    is_checkpoint_taken_ = true;
    facts_.checkpoint = state;
    commit_checkpoint(state);
  }
  std::optional<Artifact> restore_artifact() {
    is_checkpoint_taken_ = true;
    if (facts_.checkpoint) note_restored(*facts_.checkpoint);
    return facts_.checkpoint;
  }

  /// Internal to flowrun. Lends the checkpoint to a library, once, and only if the step has made no
  /// use of it. What the library left there is moved to `state`, so that the step never sees it.
  template <Storable T>
  bool borrow_checkpoint(std::optional<T>& state) {
    const std::optional<Artifact>& held = facts_.checkpoint;
    if (is_checkpoint_taken_ || (held && store_->envelope(*held).type != type_tag<T>()))
      return false;
    state = restore<T>();
    facts_.checkpoint.reset();
    return true;
  }

  /// Internal to flowrun. What is stored as this owner's is freed when the next checkpoint, or a
  /// later one that still holds it, is replaced.
  virtual BlobOwner checkpoint_owner() { return {}; }

  /// Internal to flowrun. Counts from 0 the trainings that take turns with the checkpoint.
  int next_training() { return trainings_++; }

  /// Where the task's artifacts go, for `save_artifact` and `load_artifact`.
  ArtifactStore& store() { return *store_; }

 protected:
  // Deriving from `Task` is internal to flowrun.
  Task(TaskFacts facts, ArtifactStore& store) : facts_(std::move(facts)), store_(&store) {}
  const TaskFacts& facts() const { return facts_; }

 private:
  virtual void report_metric(const std::string& name, double value,
                             std::optional<std::int64_t> step) = 0;
  virtual void report_progress(std::uint64_t done, std::uint64_t total, std::string_view unit) = 0;
  virtual void report_notice(const std::string& text) = 0;
  virtual void commit_checkpoint(const Artifact& artifact) = 0;
  virtual void note_restored(const Artifact& /*checkpoint*/) {}

  TaskFacts facts_;
  ArtifactStore* store_;
  fs::path scratch_;
  bool is_checkpoint_taken_ = false;
  int trainings_ = 0;
};

inline const fs::path& Task::scratch() {
  if (scratch_.empty()) scratch_ = store_->new_folder();
  return scratch_;
}

/// Has `prepare` called in each task's process before its step, so that a library can set its
/// thread count and seed. Register from a static initializer; the result is there to initialize it
/// with.
bool on_task_start(void (*prepare)(Task&)) noexcept;

}  // namespace flowrun
