#include <malloc.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include <flowrun/steps/devices.hpp>
#include <flowrun/steps/training.hpp>

#include "learning/learner.hpp"

namespace flowrun::steps {

struct Trainer::Checkpoint {
  static constexpr auto artifact_type = "training-checkpoint";

  LearnerState learner{};
  std::vector<double> losses{};
  /// With the task's seed and the number of losses, this says which samples come next.
  std::int64_t position = 0;

  std::string preview() const {
    return c10::str("epoch ", losses.size() + 1, ", after ", position, " samples");
  }
  void serialize(auto& archive) {
    archive(CEREAL_NVP(learner), CEREAL_NVP(losses), CEREAL_NVP(position));
  }
};

/// Has a type of its own, so that no training that asks for checkpoints takes it for one of those.
struct Trainer::Pause {
  static constexpr auto artifact_type = "paused-training";

  Checkpoint checkpoint{};

  std::string preview() const { return checkpoint.preview(); }
  void serialize(auto& archive) { archive(CEREAL_NVP(checkpoint)); }
};

namespace {

TrainingOptions checked_options(const TrainingOptions& options) {
  if (options.epochs < 1) {
    throw UsageError(c10::str("training needs at least 1 epoch, not ", options.epochs));
  }
  if (options.checkpoint_batches < 0 || options.checkpoint_interval.count() < 0) {
    throw UsageError("the distance between checkpoints cannot be negative");
  }
  return options;
}

/// Every pass allocates the same large tensors. Left alone, glibc hands each back to the kernel,
/// and faulting them in again takes as long as the arithmetic of a wide model.
void keep_freed_memory() {
  ::mallopt(M_MMAP_MAX, 0);
  ::mallopt(M_TRIM_THRESHOLD, std::numeric_limits<int>::max());
}

}  // namespace

Trainer::Trainer(Task& task, torch::nn::Module& module, const AnyModel& model, DataLoader loader,
                 const TrainingOptions& options)
    : task_(&task),
      module_(&module),
      loader_(std::move(loader)),
      options_(checked_options(options)),
      learner_(std::make_unique<Learner>(model, loader_, devices_of(task), options_)) {
  keep_freed_memory();
  if (options_.mixed_precision && !learner_->mixes_precision()) {
    task.notice("mixed precision needs a GPU with bfloat16 (Ampere or newer); using float32");
  }
  if (const auto checkpoint = uses_checkpoints() ? task.restore<Checkpoint>() : std::nullopt)
    continue_from(*checkpoint);
}

Trainer::~Trainer() = default;

bool Trainer::finished() const {
  return epoch() >= options_.epochs || (!losses_.empty() && !std::isfinite(losses_.back()));
}

void Trainer::run_to_end() {
  std::optional<Pause> pause;
  may_pause_ = task_->borrow_checkpoint(pause);
  if (pause) continue_from(pause->checkpoint);
  while (!finished()) run_epoch();
}

double Trainer::run_epoch() {
  const std::int64_t samples = loader_.samples_per_epoch();
  const std::function on_pass = [this](std::int64_t position) { report_progress(position); };
  learner_->start_epoch(loader_.order(task_->seed(), epoch()));
  report_progress(position_);
  while (position_ < samples) {
    // Before a batch and not after it, so that what the caller did between epochs is saved too.
    const bool must_stop = task_->stopping();
    if (checkpoint_is_due() || (must_stop && (uses_checkpoints() || may_pause_))) save_checkpoint();
    if (must_stop) throw Error("training was stopped");
    const Span batch{position_, position_ + std::min(loader_.batch_size, samples - position_)};
    learner_->learn(batch, on_pass);
    position_ = batch.end;
    ++unsaved_batches_;
  }

  position_ = 0;
  const double loss =
      losses_.emplace_back(learner_->take_loss_sum() / static_cast<double>(samples));
  load_weights(*module_, learner_->weights());
  task_->metric("loss", loss, epoch());
  if (!std::isfinite(loss)) {
    task_->notice(c10::str("training diverged in epoch ", epoch(), " at the learning rate ",
                           learning_rate(), "; try a lower one"));
  }
  return loss;
}

double Trainer::learning_rate() const { return learner_->optimizer().learning_rate(); }
void Trainer::set_learning_rate(double rate) { learner_->optimizer().set_learning_rate(rate); }

bool Trainer::uses_checkpoints() const {
  return options_.checkpoint_batches > 0 || options_.checkpoint_interval.count() > 0;
}

bool Trainer::checkpoint_is_due() const {
  if (options_.checkpoint_batches > 0 && unsaved_batches_ >= options_.checkpoint_batches) {
    return true;
  }
  return options_.checkpoint_interval.count() > 0 &&
         std::chrono::steady_clock::now() - saved_at_ >= options_.checkpoint_interval;
}

void Trainer::save_checkpoint() {
  const Checkpoint checkpoint{
      .learner = learner_->state(), .losses = losses_, .position = position_};
  may_pause_ ? task_->checkpoint(Pause{checkpoint}) : task_->checkpoint(checkpoint);
  unsaved_batches_ = 0;
  saved_at_ = std::chrono::steady_clock::now();
}

void Trainer::continue_from(const Checkpoint& checkpoint) {
  learner_->restore(checkpoint.learner);
  load_weights(*module_, checkpoint.learner.weights);
  position_ = checkpoint.position;
  // Reported again, so that the attempt that finishes has the whole curve.
  for (const double loss : checkpoint.losses) {
    losses_.push_back(loss);
    task_->metric("loss", loss, epoch());
  }
  task_->notice(task_->name() + " continues from its checkpoint in " + checkpoint.preview());
}

void Trainer::report_progress(std::int64_t position) {
  const std::int64_t samples = loader_.samples_per_epoch();
  task_->progress(static_cast<std::uint64_t>(epoch() * samples + position),
                  static_cast<std::uint64_t>(std::max(options_.epochs, epoch() + 1) * samples),
                  "samples");
}

}  // namespace flowrun::steps
