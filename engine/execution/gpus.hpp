#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include <flowrun/support/files.hpp>

#include "model/resources.hpp"
#include "model/status.hpp"

namespace flowrun {

/// The GPUs that tasks may be given: those in `FLOWRUN_GPUS`, else those that the driver has, in
/// PCI bus order and within an inherited `CUDA_VISIBLE_DEVICES`.
std::vector<Gpu> discover_gpus();

/// All that NVML knows of: whole devices in PCI bus order, and MIG instances. Tokens are left
/// empty. None if there is no driver.
struct DriverGpus {
  std::vector<Gpu> devices{};
  std::vector<Gpu> instances{};
};
DriverGpus query_driver();

/// `discover_gpus` without the I/O.
std::vector<Gpu> select_gpus(const DriverGpus& driver, const std::optional<std::string>& declared,
                             const std::optional<std::string>& inherited);

// GPUs are shared out by all runs on a machine, of any user and store, through one folder. Each
// claim is a file there that its holder keeps locked, so a claim ends when its holder does.

/// A request for GPUs, waiting or granted. Devices go by their `Gpu::identity`.
struct Claim {
  static constexpr int whole = 1'000'000;

  /// Such as "scale_tuning_gpu/3/train.0".
  std::string holder{};
  int process = 0;
  std::size_t count = 1;
  /// The share of each device, out of `whole`.
  int share = whole;
  std::vector<std::string> candidates{};
  /// Empty while the claim waits.
  std::vector<std::string> granted{};
};

/// The devices that the waiting claim at `position` may take now, or none. `claims` are in order of
/// arrival, and nobody passes an earlier claim for a device that it could use, so none starves.
/// Fractions are packed, to leave whole devices free.
std::vector<std::string> allocate(std::span<const Claim> claims, std::size_t position);

/// `FLOWRUN_GPU_LEASES`, else /tmp/flowrun-gpus.
fs::path lease_folder();

/// The claims whose holders live, in order of arrival.
std::vector<Claim> read_claims(const fs::path& folder);

/// A place in the queue and then, once granted, the devices. No call waits.
class Lease {
 public:
  Lease(fs::path folder, Claim claim);

  /// Takes the devices if it is this claim's turn. Returns whether the lease has them.
  bool try_acquire();

  const Claim& claim() const { return claim_; }
  /// Who held the candidates, or was ahead, at the last try.
  const std::vector<std::string>& blockers() const { return blockers_; }
  /// The lease lasts until this descriptor and every copy of it is closed.
  int descriptor() const { return file_.get(); }

 private:
  void join_queue(const std::map<std::uint64_t, Claim>& others);
  void publish();

  fs::path folder_;
  Claim claim_;
  std::uint64_t number_ = 0;
  Descriptor file_;
  std::vector<std::string> blockers_;
};

/// The leases of a run's tasks on this machine.
class GpuClaims {
 public:
  /// Queues the claim, and returns whether it was granted at once.
  bool add(TaskId task, const Claim& claim) {
    Lease& lease = leases_.try_emplace(task, lease_folder(), claim).first->second;
    if (!lease.try_acquire()) waiting_.insert(task);
    return !waiting_.contains(task);
  }

  /// Returns the tasks that have now been granted their GPUs. Without `look`, it tries the waiting
  /// leases only if one of this run's leases was released.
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
