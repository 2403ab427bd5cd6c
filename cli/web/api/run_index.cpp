#include "web/api/run_index.hpp"

#include <algorithm>
#include <unordered_map>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <flowrun/support/text.hpp>
#include <flowrun/support/units.hpp>

namespace flowrun::web {
namespace {

constexpr std::size_t most_kept_indexes = 8;

/// One that has not failed counts as running here, and gets its task's status later.
Status status_of(const AttemptRecord& attempt) {
  if (!attempt.failure) return Status::running;
  return attempt.failure->kind == Failure::Kind::cancelled ? Status::cancelled : Status::failed;
}

}  // namespace

RunIndex::RunIndex(cli::Browser& browser, const RunRecord& run) : plan_(browser.plan(run)) {
  std::vector<TaskId> task_of_attempt;
  const double end = run.finished.value_or(unix_time());
  browser.catalog().survey(
      run,
      [&](const TaskRecord& task) {
        tasks_.push_back({task.location.task, step_named(task.step()), task.indices(), task.status,
                          task.reused()});
      },
      [&](const AttemptRecord& attempt) {
        const Seat& seat =
            *seats_.insert({attempt.executor, attempt.machine, attempt.devices}).first;
        task_of_attempt.push_back(attempt.task.task);
        attempts_.push_back({nullptr, &seat, attempt.started,
                             std::max(attempt.started, attempt.finished.value_or(end)),
                             status_of(attempt)});
      });
  std::ranges::sort(tasks_, {},
                    [](const Entry& task) { return std::tie(task.step, task.indices); });

  std::unordered_map<TaskId, std::size_t> positions(tasks_.size());
  for (std::size_t i = 0; i < tasks_.size(); ++i) positions.emplace(tasks_[i].id, i);
  for (const auto& [id, seconds] : browser.catalog().seconds_of_reused_tasks(run.id)) {
    if (positions.contains(id)) tasks_[positions.at(id)].seconds = seconds;
  }
  for (std::size_t i = 0; Attempt& attempt : attempts_) {
    const std::size_t position = positions.at(task_of_attempt[i++]);
    attempt.task = &tasks_[position];
    if (attempt.status == Status::running) attempt.status = attempt.task->status;
    tasks_[position].seconds += attempt.finished - attempt.started;
  }
  std::ranges::sort(attempts_, {}, &Attempt::started);
}

std::span<const RunIndex::Entry> RunIndex::tasks(NodeId step, const Indices& prefix) const {
  const auto is_before = [&](const Entry& task) {
    return std::tie(task.step, task.indices) < std::tie(step, prefix);
  };
  const auto is_within = [&](const Entry& task) {
    return task.step == step && std::ranges::mismatch(prefix, task.indices).in1 == prefix.end();
  };
  const auto first = std::ranges::partition_point(tasks_, is_before);
  return {first, std::partition_point(first, tasks_.end(), is_within)};
}

std::string RunIndex::name_of(const Entry& entry) const {
  const std::string& step = plan_.nodes[entry.step].name;
  return entry.indices.empty() ? step : fmt::format("{}.{}", step, fmt::join(entry.indices, "."));
}

NodeId RunIndex::step_named(const std::string& name) const {
  if (const auto found = plan_.step_ids.find(name); found != plan_.step_ids.end())
    return found->second;
  throw UsageError(fmt::format("there is no step '{}'{}", name, suggest(name, plan_.step_names())));
}

std::vector<NodeId> RunIndex::steps_in(ScopeId scope) const {
  std::vector<NodeId> steps;
  for (const NodeId id : plan_.scopes[scope].nodes) {
    if (plan_.nodes[id].is_step()) steps.push_back(id);
    for (const ScopeId body : plan_.nodes[id].bodies)
      std::ranges::copy(steps_in(body), std::back_inserter(steps));
  }
  return steps;
}

std::size_t RunIndex::width_of(ScopeId body, const Indices& outer) const {
  std::size_t width = 0;
  for (const NodeId step : steps_in(body)) {
    const std::span<const Entry> found = tasks(step, outer);
    if (!found.empty() && found.back().indices.size() > outer.size())
      width = std::max(width, found.back().indices[outer.size()] + 1);
  }
  return width;
}

std::shared_ptr<const RunIndex> RunIndexes::of(cli::Browser& browser, const RunRecord& run) {
  const std::scoped_lock lock(mutex_);
  const double asked = unix_time();
  // The start tells a run from one with its id in a store that was deleted and begun again.
  std::erase_if(kept_, [&](const Kept& kept) {
    return kept.run.id == run.id &&
           (kept.run.started != run.started || kept.run.status != run.status ||
            (run.status == Status::running && asked > kept.good_until));
  });
  for (const Kept& kept : kept_) {
    if (kept.run.id == run.id) return kept.index;
  }
  if (kept_.size() == most_kept_indexes) kept_.pop_front();
  auto index = std::make_shared<const RunIndex>(browser, run);
  kept_.push_back({run, asked + 5 * (unix_time() - asked), index});
  return index;
}

}  // namespace flowrun::web
