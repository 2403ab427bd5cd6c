#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace flowrun {

struct Gpu {
  /// What stands for it in a task's `CUDA_VISIBLE_DEVICES`.
  std::string token{};
  /// The same however it was spelled: its UUID or, if the driver does not know it, its token.
  std::string identity{};
  std::string model{};
  /// Zero if unknown.
  std::uint64_t memory = 0;
  std::uint64_t memory_used = 0;
  std::optional<unsigned> load_percent{};
};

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

}  // namespace flowrun
