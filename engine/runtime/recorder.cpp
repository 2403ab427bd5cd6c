#include "runtime/recorder.hpp"

#include <flowrun/support/user.hpp>

namespace flowrun {

using namespace std::chrono_literals;

Recorder::Recorder(Catalog& catalog, RunId run, Inbox& inbox)
    : run_(run), inbox_(&inbox), thread_([this, &catalog](const std::stop_token& stop) {
        inbox_->serve([&] { commit_until(stop, catalog); },
                      [&] { return stop.stop_requested() || may_give_up_; });
      }) {}

std::unique_lock<std::mutex> Recorder::change_within(std::chrono::milliseconds delay) {
  std::unique_lock lock(mutex_);
  if (const Clock::time_point due = Clock::now() + delay; due < due_) {
    due_ = due;
    changed_.notify_all();
  }
  return lock;
}

void Recorder::save(const TaskRecord& task, const std::optional<AttemptRecord>& attempt) {
  const auto lock = change_within(50ms);
  batch_.tasks[task.location.task] = task;
  if (!attempt) return;
  batch_.attempts[{task.location.task, attempt->number}] = *attempt;
  last_with_attempts_ = taken_ + 1;
}

void Recorder::save(MetricRecord point) {
  const auto lock = change_within(500ms);
  batch_.metrics.push_back(std::move(point));
}

void Recorder::save(std::function<void(Catalog&)> change) {
  const auto lock = change_within(50ms);
  batch_.changes.push_back(std::move(change));
}

void Recorder::then(Work work) {
  const auto lock = change_within(50ms);
  batch_.afterwards.push_back(std::move(work));
}

void Recorder::commit_then(Work work) {
  const auto lock = change_within(0ms);
  batch_.afterwards.push_back(std::move(work));
}

void Recorder::flush_attempts() {
  if (std::unique_lock lock(mutex_); committed_ < last_with_attempts_) await_commit(lock);
}

void Recorder::make_room() {
  constexpr std::size_t most_tasks = 10'000;
  if (std::unique_lock lock(mutex_); batch_.tasks.size() >= most_tasks) await_commit(lock);
}

void Recorder::await_commit(std::unique_lock<std::mutex>& lock) {
  due_ = Clock::now();
  changed_.notify_all();
  for (const std::uint64_t batch = taken_ + 1; committed_ < batch; changed_.wait_for(lock, 50ms))
    throw_if_interrupted();
}

void Recorder::commit_until(const std::stop_token& stop, Catalog& catalog) {
  next_heartbeat_ = Clock::now() + heartbeat_period;
  for (Clock::time_point next_look = Clock::now() + 100ms; !stop.stop_requested();) {
    if (Clock::now() >= next_look) {
      is_cancel_requested_ = catalog.cancel_requested(run_);
      next_look = Clock::now() + 100ms;
    }
    std::unique_lock lock(mutex_);
    const Clock::time_point due = std::min(due_, next_heartbeat_);
    if (Clock::now() < due) {
      changed_.wait_until(lock, stop, std::min(due, next_look), [&] { return due_ < due; });
      continue;
    }
    Batch batch = std::exchange(batch_, {});
    due_ = Clock::time_point::max();
    ++taken_;
    lock.unlock();
    commit(catalog, batch);
    inbox_->post([afterwards = std::move(batch.afterwards)] {
      for (const Work& work : afterwards) work();
    });
    lock.lock();
    committed_ = taken_;
    changed_.notify_all();
  }
}

void Recorder::commit(Catalog& catalog, const Batch& batch) {
  const bool is_empty = batch.tasks.empty() && batch.attempts.empty() && batch.changes.empty() &&
                        batch.metrics.empty();
  if (is_empty && Clock::now() < next_heartbeat_) return;
  catalog.transaction([&] {
    catalog.renew_heartbeat(run_);
    for (const auto& [id, task] : batch.tasks) catalog.save(task);
    for (const auto& [id, attempt] : batch.attempts) catalog.save(attempt);
    for (const auto& change : batch.changes) change(catalog);
    for (const MetricRecord& point : batch.metrics) catalog.save(point);
  });
  next_heartbeat_ = Clock::now() + heartbeat_period;
}

}  // namespace flowrun
