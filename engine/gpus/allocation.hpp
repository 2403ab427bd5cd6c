#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace flowrun {

/// A request for GPUs, waiting or granted. Devices go by their `Gpu::identity`.
struct Claim {
  static constexpr int whole = 1'000'000;

  /// Such as "scale_tuning_gpu/3/train.0".
  std::string holder{};
  int process = 0;
  std::size_t count = 1;
  /// Of each device, out of `whole`.
  int share = whole;
  std::vector<std::string> candidates{};
  /// Empty while it waits.
  std::vector<std::string> granted{};
};

/// The devices that the waiting claim at `position` may take now, or none. `claims` are in order of
/// arrival, and nobody passes an earlier claim for a device that it could use, so none starves.
/// Fractions are packed, to leave whole devices free.
std::vector<std::string> allocate(std::span<const Claim> claims, std::size_t position);

}  // namespace flowrun
