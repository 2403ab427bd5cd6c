#pragma once

#include <map>
#include <set>

#include "gpus/leases.hpp"
#include "scheduler/status.hpp"

namespace flowrun {

/// The leases of a run's tasks on this machine.
class GpuClaims {
 public:
  /// Tells whether it was granted at once.
  bool add(TaskId task, const Claim& claim) {
    Lease& lease = leases_.try_emplace(task, lease_folder(), claim).first->second;
    if (!lease.try_acquire()) waiting_.insert(task);
    return !waiting_.contains(task);
  }

  /// The tasks that have now been granted theirs. Unless told to `look`, it only does so if one of
  /// its own was released.
  std::vector<TaskId> newly_granted(bool look) {
    std::vector<TaskId> granted;
    if (!std::exchange(has_released_, false) && !look) return granted;
    for (const TaskId task : waiting_) {
      if (leases_.at(task).try_acquire()) granted.push_back(task);
    }
    for (const TaskId task : granted) waiting_.erase(task);
    return granted;
  }

  void release(TaskId task) {
    has_released_ |= leases_.erase(task) > 0;
    waiting_.erase(task);
  }

  const Lease* find(TaskId task) const {
    const auto found = leases_.find(task);
    return found == leases_.end() ? nullptr : &found->second;
  }

 private:
  std::map<TaskId, Lease> leases_;
  std::set<TaskId> waiting_;
  bool has_released_ = false;
};

}  // namespace flowrun
