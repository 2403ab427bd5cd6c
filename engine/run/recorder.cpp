#include "run/recorder.hpp"

#include <algorithm>

#include <flowrun/support/units.hpp>

namespace flowrun {

using namespace std::chrono_literals;

void Recorder::settle(const TaskRecord& task, const std::optional<AttemptRecord>& last) {
  save(task);
  settled_.emplace_back(task.location.task, last);
}

void Recorder::commit() {
  catalog_->transaction([&] {
    catalog_->renew_heartbeat(run_);
    for (const Code& code : codes_) catalog_->save(run_, code);
    for (const auto& [id, task] : tasks_) catalog_->save(task);
    for (const auto& [id, attempt] : attempts_) catalog_->save(attempt);
    for (const auto& [from, to] : copies_) catalog_->copy_metrics(from, to);
    for (const MetricRecord& point : metrics_) catalog_->save(point);
  });
  last_commit_ = Clock::now();
  for (const auto& [id, last] : std::exchange(settled_, {}))
    observer_->settled(tasks_.at(id), last);
  tasks_.clear();
  attempts_.clear();
  copies_.clear();
  metrics_.clear();
  codes_.clear();
}

void Recorder::commit_results() {
  if (std::ranges::any_of(settled_, [](const auto& task) { return task.second.has_value(); }))
    commit();
}

void Recorder::commit_if_due() {
  if (time_until_due() == 0ms) commit();
}

void Recorder::commit_if_full() {
  constexpr std::size_t most_tasks = 20'000;
  if (tasks_.size() >= most_tasks) commit();
}

std::chrono::milliseconds Recorder::time_until_due() const {
  Seconds patience(heartbeat_period);
  if (!metrics_.empty()) patience = 500ms;
  if (!tasks_.empty() || !attempts_.empty()) patience = 50ms;
  return std::max(
      0ms, std::chrono::ceil<std::chrono::milliseconds>(patience - (Clock::now() - last_commit_)));
}

}  // namespace flowrun
