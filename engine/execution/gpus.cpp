#include "execution/gpus.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include <fmt/format.h>

#include <flowrun/artifacts/values.hpp>
#include <flowrun/support/linux.hpp>
#include <flowrun/support/process.hpp>
#include <flowrun/support/text.hpp>
#include <flowrun/support/user.hpp>

#include "execution/executor.hpp"

namespace flowrun {
namespace {

// NVML comes with the driver, so it is loaded at run time, and the little of its stable C interface
// that we use is declared here.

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

using Shares = std::map<std::string, int>;

std::vector<std::string> pick(const Claim& claim, Shares& taken) {
  std::vector<std::string> free;
  std::ranges::copy_if(claim.candidates, std::back_inserter(free), [&](const std::string& device) {
    return taken[device] + claim.share <= Claim::whole;
  });
  std::ranges::stable_sort(free, {}, [&](const std::string& device) { return -taken[device]; });
  free.resize(free.size() < claim.count ? 0 : claim.count);
  return free;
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

std::vector<std::string> allocate(std::span<const Claim> claims, std::size_t position) {
  Shares taken;
  for (const Claim& claim : claims) {
    for (const std::string& device : claim.granted) taken[device] += claim.share;
  }
  for (const Claim& earlier : claims.first(position)) {
    if (!earlier.granted.empty()) continue;
    const std::vector<std::string> due = pick(earlier, taken);
    for (const std::string& device : due) taken[device] += earlier.share;
    if (!due.empty()) continue;
    for (const std::string& device : earlier.candidates) taken[device] = Claim::whole;
  }
  return pick(claims[position], taken);
}

// NOLINTNEXTLINE(misc-use-internal-linkage): cereal finds it by argument-dependent lookup
void serialize(auto& archive, Claim& c) {
  archive(c.holder, c.process, c.count, c.share, c.candidates, c.granted);
}

namespace {

/// The folder of claims, locked against all other readers and writers if `is_open`.
class ClaimBook {
 public:
  /// Others hold the lock only for moments, so this gives up after about 20 ms unless `must_open`.
  ClaimBook(fs::path folder, bool must_open) : folder_(std::move(folder)) {
    // Anyone may clear away a dead claim, so the folder is open to all, and not sticky.
    if (fs::create_directories(folder_)) fs::permissions(folder_, fs::perms::all);
    lock_ = open_file(folder_, O_RDONLY | O_DIRECTORY);
    if (must_open) wait_for_lock(lock_, LOCK_EX, folder_);
    holding_.emplace();
    for (int tries = 0; lock_ && ::flock(lock_.get(), LOCK_EX | LOCK_NB) != 0; ::usleep(1000)) {
      if (errno != EWOULDBLOCK) throw_system_error("lock", folder_.native());
      if (++tries == 20) lock_.close();
    }
  }

  bool is_open() const { return static_cast<bool>(lock_); }

  /// Removes the claims whose holders have died, and returns the others.
  std::map<std::uint64_t, Claim> live_claims() const {
    std::map<std::uint64_t, Claim> claims;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) {
      const auto number = parse_number<std::uint64_t>(entry.path().stem().native());
      if (!number || entry.path().extension() != ".claim") continue;
      const Descriptor file = open_file(entry.path(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
      if (::flock(file.get(), LOCK_SH | LOCK_NB) == 0) {
        fs::remove(entry.path());
      } else {
        claims[*number] = decode<Claim>(read_file(entry.path()));
      }
    }
    return claims;
  }

 private:
  fs::path folder_;
  std::optional<NoSuspension> holding_;
  Descriptor lock_;
};

bool overlap(const std::vector<std::string>& some, const std::vector<std::string>& others) {
  return std::ranges::find_first_of(some, others) != some.end();
}

}  // namespace

fs::path lease_folder() {
  return nonempty_variable("FLOWRUN_GPU_LEASES").value_or("/tmp/flowrun-gpus");
}

std::vector<Claim> read_claims(const fs::path& folder) {
  std::vector<Claim> claims;
  if (!fs::exists(folder)) return claims;
  for (auto& [number, claim] : ClaimBook(folder, true).live_claims())
    claims.push_back(std::move(claim));
  return claims;
}

Lease::Lease(fs::path folder, Claim claim) : folder_(std::move(folder)), claim_(std::move(claim)) {
  const ClaimBook book(folder_, false);
  if (book.is_open()) join_queue(book.live_claims());
}

void Lease::join_queue(const std::map<std::uint64_t, Claim>& others) {
  number_ = others.empty() ? 0 : others.rbegin()->first + 1;
  const fs::path path = folder_ / fmt::format("{}.claim", number_);
  file_ = open_file(path, O_WRONLY | O_CREAT | O_EXCL);
  if (::fchmod(file_.get(), 0644) != 0 || ::flock(file_.get(), LOCK_EX) != 0) {
    throw_system_error("claim a GPU in", folder_.native());
  }
  publish();
}

bool Lease::try_acquire() {
  if (!claim_.granted.empty()) return true;
  const ClaimBook book(folder_, false);
  if (!book.is_open()) {
    blockers_ = {describe_process(holder_of_lock(folder_))};
    return false;
  }
  auto live = book.live_claims();
  if (!file_) join_queue(live);
  live[number_] = claim_;
  std::vector<Claim> claims;
  std::size_t position = 0;
  blockers_.clear();
  for (const auto& [number, other] : live) {
    if (number == number_) position = claims.size();
    claims.push_back(other);
    const bool is_ahead = number < number_ && other.granted.empty();
    if (overlap(is_ahead ? other.candidates : other.granted, claim_.candidates))
      blockers_.push_back(other.holder);
  }
  claim_.granted = allocate(claims, position);
  if (claim_.granted.empty()) return false;
  publish();
  return true;
}

void Lease::publish() {
  ::lseek(file_.get(), 0, SEEK_SET);  // A claim only grows, so nothing old is left over.
  write_all(file_.get(), encode(claim_), folder_.native());
}

}  // namespace flowrun
