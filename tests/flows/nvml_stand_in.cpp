// Answers as NVML would for three GPUs, which it lists out of PCI bus order. One has a MIG
// instance.

#include <array>
#include <cstdio>

namespace {

struct Device {
  const char* uuid;
  const char* name;
  unsigned bus;
  unsigned long long gibibytes;
  const Device* instance;
};

constexpr Device slice{"MIG-dddd", "Large MIG 1g", 0, 10, nullptr};
constexpr std::array<Device, 3> devices{{{"GPU-cccc", "Large", 0x81, 80, &slice},
                                         {"GPU-aaaa", "Small", 0x17, 16, nullptr},
                                         {"GPU-bbbb", "Small", 0x65, 16, nullptr}}};
constexpr int success = 0;
constexpr int not_found = 6;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,misc-use-internal-linkage): NVML's own names
extern "C" {

int nvmlInit_v2() { return success; }
int nvmlShutdown() { return success; }

int nvmlDeviceGetCount_v2(unsigned* count) {
  *count = devices.size();
  return success;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, const Device** device) {
  *device = &devices.at(index);
  return success;
}

int nvmlDeviceGetUUID(const Device* device, char* text, unsigned size) {
  std::snprintf(text, size, "%s", device->uuid);
  return success;
}

int nvmlDeviceGetName(const Device* device, char* text, unsigned size) {
  std::snprintf(text, size, "%s", device->name);
  return success;
}

/// The bus follows 16 bytes of text and the domain.
int nvmlDeviceGetPciInfo_v3(const Device* device, unsigned* words) {
  words[5] = device->bus;
  return success;
}

int nvmlDeviceGetMemoryInfo(const Device* device, unsigned long long* total_free_used) {
  total_free_used[0] = device->gibibytes << 30;
  total_free_used[1] = (device->gibibytes - 1) << 30;
  total_free_used[2] = 1ULL << 30;
  return success;
}

int nvmlDeviceGetUtilizationRates(const Device* /*device*/, unsigned* gpu_and_memory) {
  gpu_and_memory[0] = 35;
  return success;
}

int nvmlDeviceGetMaxMigDeviceCount(const Device* device, unsigned* count) {
  *count = device->instance ? 7 : 0;
  return success;
}

int nvmlDeviceGetMigDeviceHandleByIndex(const Device* device, unsigned index,
                                        const Device** instance) {
  *instance = device->instance;
  return index == 0 ? success : not_found;
}
}
// NOLINTEND(readability-identifier-naming,misc-use-internal-linkage)
