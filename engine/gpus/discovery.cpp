#include "gpus/discovery.hpp"

#include <algorithm>

#include <flowrun/support/process.hpp>
#include <flowrun/support/text.hpp>

namespace flowrun {
namespace {

/// A token is an index, a UUID, or the start of just one UUID.
std::optional<Gpu> resolve(const DriverGpus& driver, const std::string& token) {
  if (const auto index = parse_number<std::size_t>(token)) {
    return *index < driver.devices.size() ? std::optional(driver.devices[*index]) : std::nullopt;
  }
  std::vector<Gpu> matches;
  const auto matching = [&](const Gpu& gpu) { return gpu.identity.starts_with(token); };
  std::ranges::copy_if(driver.devices, std::back_inserter(matches), matching);
  std::ranges::copy_if(driver.instances, std::back_inserter(matches), matching);
  if (matches.size() == 1) return matches[0];
  // Older drivers name an instance MIG-GPU-UUID/GI/CI, which NVML does not list.
  if (token.starts_with("MIG-") && !driver.devices.empty()) return Gpu{.identity = token};
  return std::nullopt;
}

}  // namespace

std::vector<Gpu> select_gpus(const DriverGpus& driver, const std::optional<std::string>& declared,
                             const std::optional<std::string>& inherited) {
  std::vector<std::string> tokens = split(declared.value_or(inherited.value_or("")), ',');
  if (!declared && !inherited) {
    for (std::size_t index = 0; index < driver.devices.size(); ++index)
      tokens.push_back(std::to_string(index));
  }
  std::vector<Gpu> gpus;
  for (const std::string& spelled : tokens) {
    const std::string token(trim(spelled));
    if (token.empty() || token == "-1") break;
    std::optional<Gpu> gpu = resolve(driver, token);
    if (!gpu && !declared) break;  // CUDA too ignores all from the first token it does not know.
    if (!gpu) gpu = Gpu{.identity = token};
    gpu->token = token;
    if (std::ranges::count(gpus, gpu->identity, &Gpu::identity) == 0) gpus.push_back(*gpu);
  }
  return gpus;
}

std::vector<Gpu> discover_gpus() {
  return select_gpus(query_driver(), variable("FLOWRUN_GPUS"), variable("CUDA_VISIBLE_DEVICES"));
}

}  // namespace flowrun
