#include "execution/gpu_discovery.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <map>

#include <fmt/format.h>

#include <flowrun/support/process.hpp>
#include <flowrun/support/text.hpp>

// NVML comes with the driver, so it is loaded at run time, and the little of its stable C interface
// that we use is declared here.

namespace flowrun {
namespace {

using Handle = void*;

struct PciInfo {
  std::array<char, 16> legacy_bus_id;
  unsigned domain, bus, device, device_id, subsystem_id;
  std::array<char, 32> bus_id;
};

struct Memory {
  unsigned long long total, free, used;
};

struct Utilization {
  unsigned gpu, memory;
};

class Nvml {
 public:
  explicit Nvml(void* library) : library_(library) {}

  template <class... Arguments>
  bool call(const char* name, Arguments... arguments) const {
    auto* const function = reinterpret_cast<int (*)(Arguments...)>(::dlsym(library_, name));
    const int status = function ? function(arguments...) : -1;
    if (status != 0) diagnose(fmt::format("{} gave status {}", name, status));
    return status == 0;
  }

  Gpu describe(Handle device) const {
    Gpu gpu{.identity = text("nvmlDeviceGetUUID", device),
            .model = text("nvmlDeviceGetName", device)};
    if (Memory memory{}; call("nvmlDeviceGetMemoryInfo", device, &memory)) {
      gpu.memory = memory.total;
      gpu.memory_used = memory.used;
    }
    if (Utilization load{}; call("nvmlDeviceGetUtilizationRates", device, &load))
      gpu.load_percent = load.gpu;
    return gpu;
  }

  void add_instances(Handle device, std::vector<Gpu>& instances) const {
    unsigned most = 0;
    call("nvmlDeviceGetMaxMigDeviceCount", device, &most);
    for (unsigned index = 0; index < most; ++index) {
      if (Handle instance{};
          call("nvmlDeviceGetMigDeviceHandleByIndex", device, index, &instance)) {
        instances.push_back(describe(instance));
      }
    }
  }

 private:
  std::string text(const char* name, Handle device) const {
    constexpr unsigned size = 96;
    std::array<char, size + 1> buffer{};
    call(name, device, buffer.data(), size);
    return buffer.data();
  }

  void* library_;
};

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

DriverGpus query_driver() {
  void* library = ::dlopen("libnvidia-ml.so.1", RTLD_NOW);
  const Nvml nvml(library);
  if (!library || !nvml.call("nvmlInit_v2")) return {};

  DriverGpus found;
  std::multimap<std::array<unsigned, 3>, Gpu> by_bus;
  unsigned count = 0;
  nvml.call("nvmlDeviceGetCount_v2", &count);
  for (unsigned index = 0; index < count; ++index) {
    Handle device{};
    if (!nvml.call("nvmlDeviceGetHandleByIndex_v2", index, &device)) continue;  // Not ours to use.
    PciInfo pci{};
    nvml.call("nvmlDeviceGetPciInfo_v3", device, &pci);
    by_bus.emplace(std::array{pci.domain, pci.bus, pci.device}, nvml.describe(device));
    nvml.add_instances(device, found.instances);
  }
  nvml.call("nvmlShutdown");
  for (const auto& [address, gpu] : by_bus) found.devices.push_back(gpu);
  return found;
}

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
