#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include <torch/utils.h>

#include <flowrun/report.hpp>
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
  const CallableModule network = model.copy_to(backend->device());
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

/// What a model made of one epoch.
struct Answers {
  torch::Tensor logits;
  torch::Tensor labels;
};

Answers answer_epoch(Task& task, const AnyModel& model, const DataLoader& loader,
                     const EvaluationOptions& options) {
  const torch::Tensor order = loader.order(task.seed(), options.epoch);
  const torch::Tensor logits = logits_in_order(task, model, loader, order, options);
  check_logits(logits, order.numel(), loader.dataset.class_count());
  return {logits, loader.dataset.labels().index_select(0, order)};
}

Evaluation score_answers(const Answers& answers) {
  const auto& [logits, labels] = answers;
  const auto loss = at::cross_entropy_loss(logits, labels).item<double>();
  if (!std::isfinite(loss)) {
    constexpr double nan = std::numeric_limits<double>::quiet_NaN();
    return {.accuracy = nan, .loss = nan};
  }
  const auto correct = logits.argmax(1).eq(labels).sum().item<double>();
  return {.accuracy = 100 * correct / static_cast<double>(labels.numel()), .loss = loss};
}

report::ConfusionMatrix confusion_of(const Answers& answers, std::vector<std::string> classes) {
  while (std::ssize(classes) < answers.logits.size(1))
    classes.push_back(std::to_string(classes.size()));
  std::vector counts(classes.size(), std::vector<std::int64_t>(classes.size()));
  const torch::Tensor guesses = answers.logits.argmax(1);
  const auto actual = answers.labels.accessor<std::int64_t, 1>();
  const auto predicted = guesses.accessor<std::int64_t, 1>();
  for (std::int64_t i = 0; i < guesses.numel(); ++i)
    ++counts[static_cast<std::size_t>(actual[i])][static_cast<std::size_t>(predicted[i])];
  return {std::move(classes), std::move(counts)};
}

/// NaN for a class with no sample.
report::BarChart accuracy_by_class(const report::ConfusionMatrix& confusion) {
  report::BarChart chart{.labels = confusion.classes, .unit = "%"};
  for (const std::vector<std::int64_t>& row : confusion.counts) {
    const auto correct = static_cast<double>(row[chart.values.size()]);
    chart.values.push_back(100 * correct /
                           static_cast<double>(std::reduce(row.begin(), row.end())));
  }
  return chart;
}

}  // namespace

Evaluation evaluate(Task& task, const AnyModel& model, const DataLoader& loader,
                    const EvaluationOptions& options) {
  return score_answers(answer_epoch(task, model, loader, options));
}

Evaluation evaluate_by_class(Task& task, const AnyModel& model, const DataLoader& loader,
                             const std::vector<std::string>& classes,
                             const EvaluationOptions& options) {
  const Answers answers = answer_epoch(task, model, loader, options);
  const Evaluation result = score_answers(answers);
  if (std::isnan(result.accuracy)) return result;
  const report::ConfusionMatrix confusion = confusion_of(answers, classes);
  task.keep("accuracy_by_class", accuracy_by_class(confusion));
  task.keep("confusion", confusion);
  return result;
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
