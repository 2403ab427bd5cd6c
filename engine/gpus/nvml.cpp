// NVML comes with the driver, so it is loaded at run time, and the little of its stable C interface
// that we use is declared here.

#include <dlfcn.h>

#include <array>
#include <map>

#include <fmt/format.h>

#include "gpus/discovery.hpp"
#include "run/diagnostics.hpp"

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

}  // namespace flowrun
