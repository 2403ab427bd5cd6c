#include <algorithm>
#include <cmath>
#include <limits>

#include <torch/utils.h>

#include <flowrun/steps/devices.hpp>
#include <flowrun/steps/evaluation.hpp>

#include "batches/feeder.hpp"
#include "learning/logits.hpp"

namespace flowrun::steps {
namespace {

torch::Tensor logits_in_order(Task& task, const AnyModel& model, const DataLoader& loader,
                              const torch::Tensor& order, const EvaluationOptions& options) {
  if (options.pass_size < 0) throw UsageError("the pass size cannot be negative");
  const std::int64_t pass_size = options.pass_size > 0 ? options.pass_size : loader.batch_size;
  const auto backend = make_backend(devices_of(task).front());
  const Network network = model.copy_to(backend->device());
  network.module->eval();
  // Each sample is needed only once, so keeping the data set on a GPU would save nothing.
  Feeder feeder(*backend, loader, Residence::host);
  feeder.start_epoch(order);

  const torch::NoGradGuard no_gradients;
  const std::int64_t samples = order.numel();
  std::vector<torch::Tensor> logits;
  for (Span pass; pass.end < samples;) {
    pass = {pass.end, pass.end + std::min(pass_size, samples - pass.end)};
    logits.push_back(network.forward(feeder.take(pass).inputs));
    if (options.show_progress) {
      task.progress(static_cast<std::uint64_t>(pass.end), static_cast<std::uint64_t>(samples),
                    "samples");
    }
  }
  return torch::cat(logits).cpu();
}

}  // namespace

Evaluation evaluate(Task& task, const AnyModel& model, const DataLoader& loader,
                    const EvaluationOptions& options) {
  const torch::Tensor order = loader.order(task.seed(), options.epoch);
  const torch::Tensor logits = logits_in_order(task, model, loader, order, options);
  check_logits(logits, order.numel(), loader.dataset.class_count());

  const torch::Tensor labels = loader.dataset.labels().index_select(0, order);
  const auto loss = at::cross_entropy_loss(logits, labels).item<double>();
  if (!std::isfinite(loss)) {
    constexpr double nan = std::numeric_limits<double>::quiet_NaN();
    return {.accuracy = nan, .loss = nan};
  }
  const auto correct = logits.argmax(1).eq(labels).sum().item<double>();
  return {.accuracy = 100 * correct / static_cast<double>(order.numel()), .loss = loss};
}

torch::Tensor predict(Task& task, const AnyModel& model, const DataLoader& loader,
                      const EvaluationOptions& options) {
  loader.check();
  return logits_in_order(task, model, loader, at::arange(loader.dataset.size(), torch::kInt64),
                         options);
}

std::size_t index_of_best(std::span<const double> scores) {
  if (scores.empty()) throw Error("there is no score to pick the best from");
  const auto best = std::ranges::max_element(
      scores, [](double a, double b) { return !std::isnan(b) && (std::isnan(a) || a < b); });
  if (std::isnan(*best)) {
    throw Error("no model has a valid score: every one diverged to NaN; try lower learning rates");
  }
  return static_cast<std::size_t>(best - scores.begin());
}

}  // namespace flowrun::steps
