#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <span>

#include "inspecting/browser.hpp"

namespace flowrun::web {

/// The positions of a task in the foreach, loop and study blocks around it, outermost first.
using Indices = std::vector<std::size_t>;

/// The little that counting, ordering and paging need of every task and attempt of one run.
class RunIndex {
 public:
  struct Entry {
    TaskId id = 0;
    NodeId step = no_id;
    Indices indices{};
    Status status = Status::pending;
    bool reused = false;
    /// What its attempts have taken together, in whichever run they were made.
    double seconds = 0;
  };

  /// An executor and the GPUs held there.
  struct Seat {
    std::string executor;
    std::string host;
    std::vector<std::string> devices;

    auto operator<=>(const Seat&) const = default;
  };

  struct Attempt {
    const Entry* task = nullptr;
    const Seat* seat = nullptr;
    double started = 0;
    /// An unfinished attempt has the time when the run ended, or else when the index was made.
    double finished = 0;
    Status status = Status::running;
  };

  RunIndex(cli::Browser& browser, const RunRecord& run);
  RunIndex(const RunIndex&) = delete;
  RunIndex& operator=(const RunIndex&) = delete;

  const Plan& plan() const { return plan_; }
  /// Sorted by step, then by indices.
  const std::vector<Entry>& tasks() const { return tasks_; }
  /// The tasks of one step whose indices begin with `prefix`.
  std::span<const Entry> tasks(NodeId step, const Indices& prefix = {}) const;
  std::span<const Entry> first_tasks(std::size_t most, NodeId step,
                                     const Indices& prefix = {}) const {
    const std::span<const Entry> all = tasks(step, prefix);
    return all.first(std::min(most, all.size()));
  }
  /// The attempts that this run made, in the order that they started.
  const std::vector<Attempt>& attempts() const { return attempts_; }

  std::string name_of(const Entry& entry) const;
  /// Throws a `UsageError` if there is no such step.
  NodeId step_named(const std::string& name) const;
  /// The steps in a scope, however deep.
  std::vector<NodeId> steps_in(ScopeId scope) const;
  /// How many branches, rounds or trials a block's body has had at these `outer` indices.
  std::size_t width_of(ScopeId body, const Indices& outer) const;

 private:
  Plan plan_;
  std::vector<Entry> tasks_;
  std::set<Seat> seats_;
  std::vector<Attempt> attempts_;
};

/// Keeps the indexes of the last few runs, so that a large run is read once and not for each page.
class RunIndexes {
 public:
  /// The index of a live run may lag by a few times as long as an index takes to make.
  std::shared_ptr<const RunIndex> of(cli::Browser& browser, const RunRecord& run);

 private:
  struct Kept {
    RunRecord run;
    double good_until;
    std::shared_ptr<const RunIndex> index;
  };

  std::mutex mutex_;
  std::deque<Kept> kept_;
};

}  // namespace flowrun::web
