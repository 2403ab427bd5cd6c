#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/resources.hpp"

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

}  // namespace flowrun
