#include "remote/remote_executor.hpp"

#include <ranges>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "run/placement.hpp"

namespace flowrun::hosts {

/// A host of a pool, with what this run has put on it.
struct RemoteExecutor::Host {
  HostLink* link;
  HostLink::State state;
  Needs used{};

  /// As it would be given here.
  Needs resolve(Needs needs) const {
    needs.cpus = needs.cpus == all_cpus ? state.facts->capacity.cpus : std::max(needs.cpus, 1);
    if (state.facts->gpus.empty()) needs.gpus = 0;
    return needs;
  }

  void take(const Needs& needs) {
    const Needs given = resolve(needs);
    used = {used.cpus + given.cpus, used.memory + given.memory, used.gpus + given.gpus};
  }

  /// How full it would be with the task, unless it has no room. Other people's claims on its GPUs
  /// make it less welcome, but do not rule it out: the task can queue behind them.
  std::optional<double> load_with(const Needs& needs) const {
    Host after = *this;
    after.take(needs);
    const Capacity& capacity = state.facts->capacity;
    const auto gpus = static_cast<double>(state.facts->gpus.size());
    if (after.used.cpus > capacity.cpus || after.used.memory > capacity.memory ||
        after.used.gpus > gpus + 1e-6)
      return std::nullopt;
    if (resolve(needs).gpus > 0)
      return (std::max(used.gpus, state.claimed_gpus) + needs.gpus) / gpus;
    return (needs.gpus > 0 ? 1e6 : 0) + (static_cast<double>(after.used.cpus) / capacity.cpus);
  }
};

fs::path agent_program() { return this_program().parent_path() / "flowrun-agent"; }

void RemoteExecutor::connect() {
  // A snapshot, since the checkout may be rebuilt before a connection has to be made again.
  agent_ = Program::at(store_->program(store_->snapshot(agent_program())));
  for (const std::string& host : settings_.hosts) {
    links_.emplace_back(settings_, host, *agent_,
                        ArtifactStore(BlobStore(store_->blobs()), store_->scratch()));
  }
}

void RemoteExecutor::start(TaskId task, const Attempt& attempt) {
  if (links_.empty()) connect();
  if (!programs_.contains(attempt.program))
    programs_.emplace(attempt.program, Program::at(attempt.program));
  Entry& entry = entries_[task] = {attempt};
  const auto known = std::ranges::find_if(
      links_, [&](const HostLink& link) { return link.host() == attempt.adopted_on; });
  const bool has_own_scheduler = settings_.type == ExecutorSettings::Type::slurm;
  if (known == links_.end() && !has_own_scheduler) return;
  entry.link = has_own_scheduler ? &links_.front() : &*known;
  events_.emplace_back(Placed{task, entry.link->host()});
}

void RemoteExecutor::reply(TaskId task, const Reply& reply) {
  if (entries_.contains(task))
    entries_.at(task).link->post([=](HostJobs& jobs) { jobs.reply(task, reply); });
}

void RemoteExecutor::stop(TaskId task) {
  if (!entries_.contains(task)) return;
  Entry& entry = entries_.at(task);
  if (!entry.link) {
    end(task, {Failure::Kind::cancelled, "was cancelled"});
  } else if (std::exchange(entry.is_stopping, true)) {
    end(task, {Failure::Kind::unreachable, "was not waited for, and may still be running"});
  } else if (entry.is_handed_over) {
    entry.link->post([=](HostJobs& jobs) { jobs.stop(task); });
  }
}

void RemoteExecutor::end(TaskId task, Failure failure) {
  entries_.erase(task);
  events_.emplace_back(Ended{task, {.failure = std::move(failure)}});
}

std::vector<Executor::Event> RemoteExecutor::wait(std::chrono::milliseconds limit) {
  // Only now, when the caller has had every `Placed` and stored it. All go at once, so that they
  // can be submitted together.
  for (HostLink& link : links_) {
    if (events_.empty()) hand_over(link);
  }
  if (events_.empty()) std::this_thread::sleep_for(std::min(limit, std::chrono::milliseconds(10)));

  for (HostLink& link : links_) {
    for (Event& event : link.take_events()) {
      const std::optional<TaskId> task = task_of(event);
      if (task && !entries_.contains(*task)) continue;
      if (std::holds_alternative<Ended>(event)) entries_.erase(*task);
      events_.push_back(std::move(event));
    }
  }
  place();
  return std::exchange(events_, {});
}

void RemoteExecutor::hand_over(HostLink& link) {
  std::vector<std::tuple<TaskId, Entry, const Program*>> due;
  for (auto& [task, entry] : entries_) {
    if (entry.link == &link && !std::exchange(entry.is_handed_over, true))
      due.emplace_back(task, entry, &programs_.at(entry.attempt.program));
  }
  if (due.empty()) return;
  link.post([due = std::move(due)](HostJobs& jobs) {
    for (const auto& [task, entry, program] : due) {
      jobs.add(task, entry.attempt, *program);
      if (entry.is_stopping) jobs.stop(task);
    }
  });
}

std::vector<RemoteExecutor::Host> RemoteExecutor::survey() {
  std::vector<Host> pool;
  for (HostLink& link : links_) {
    Host& host = pool.emplace_back(&link, link.state());
    for (const Entry& entry : std::views::values(entries_)) {
      if (entry.link == &link && host.state.facts) host.take(entry.attempt.needs);
    }
  }
  return pool;
}

void RemoteExecutor::place() {
  std::vector<TaskId> waiting;
  for (const auto& [task, entry] : entries_) {
    if (!entry.link) waiting.push_back(task);
  }
  if (waiting.empty()) return;
  std::vector<Host> pool = survey();
  // In order, so that a large request does not starve.
  for (const TaskId task : waiting) {
    if (!place(task, pool)) break;
  }
}

bool RemoteExecutor::place(TaskId task, std::vector<Host>& pool) {
  Entry& entry = entries_.at(task);
  const Needs& needs = entry.attempt.needs;
  const bool require_gpu = !settings_.allow_cpu || entry.attempt.spec.facts.require_gpu;
  std::vector<std::string> obstacles;
  std::optional<std::pair<double, Host*>> best;
  for (Host& host : pool) {
    const auto& [facts, claimed_gpus, failure] = host.state;
    if (!failure.empty()) obstacles.push_back(fmt::format("{}: {}", host.link->host(), failure));
    if (!facts) continue;
    const auto unmet = unmet_needs(needs, {facts->capacity, facts->gpus, require_gpu});
    if (!unmet.empty()) {
      obstacles.push_back(fmt::format("{}: it asks for {}", host.link->host(), unmet[0]));
    } else if (const auto load = host.load_with(needs); load && (!best || *load < best->first)) {
      best = {*load, &host};
    }
  }
  if (best) {
    best->second->take(needs);
    entry.link = best->second->link;
    events_.emplace_back(Placed{task, entry.link->host()});
  } else if (obstacles.size() == pool.size()) {
    end(task, {Failure::Kind::unreachable,
               fmt::format("fits no host of {} ({})", name(), fmt::join(obstacles, "; "))});
  }
  return best || obstacles.size() == pool.size();
}

void RemoteExecutor::finish() {
  for (HostLink& link : links_) link.finish();
}

}  // namespace flowrun::hosts
