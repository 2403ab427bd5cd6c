#include "executors/machine.hpp"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

#include <flowrun/support/text.hpp>

#include "executors/local_executor.hpp"

namespace flowrun {
namespace {

std::string contents(const fs::path& file) {
  return std::string(trim(try_read_file(file).value_or("")));
}

void limit_to_cgroup(Capacity& capacity, const fs::path& group) {
  // "max" and -1 mean no limit, and do not parse.
  for (const char* file : {"memory.max", "memory.limit_in_bytes"}) {
    const auto limit = parse_number<std::uint64_t>(contents(group / file));
    capacity.memory = std::min(capacity.memory, limit.value_or(capacity.memory));
  }
  std::vector<std::string> quota = split(contents(group / "cpu.max"), ' ');
  if (quota.size() != 2)
    quota = {contents(group / "cpu.cfs_quota_us"), contents(group / "cpu.cfs_period_us")};
  const auto time = parse_number<unsigned>(quota[0]);
  const auto period = parse_number<unsigned>(quota[1]);
  if (time && period > 0U)
    capacity.cpus = std::clamp(static_cast<int>(*time / *period), 1, capacity.cpus);
}

int most_attempts_by_open_files() {
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  const int spare = static_cast<int>(std::min<rlim_t>(files.rlim_cur, 1 << 20)) - 32;
  return std::max(1, spare / LocalExecutor::descriptors_per_attempt);
}

}  // namespace

void limit_to_cgroups(Capacity& capacity, std::string_view memberships, const fs::path& mount) {
  for (const std::string& line : split(memberships, '\n')) {
    const std::vector<std::string> fields = split(line, ':');  // id:controllers:path
    if (fields.size() != 3) continue;
    fs::path group = mount / fields[1];
    limit_to_cgroup(capacity, group);
    for (const fs::path& part : fs::path(fields[2]).relative_path())
      limit_to_cgroup(capacity, group /= part);
  }
}

Capacity machine_capacity(std::optional<int> workers) {
  cpu_set_t allowed;
  const bool has_affinity = ::sched_getaffinity(0, sizeof allowed, &allowed) == 0;
  Capacity capacity{
      .cpus =
          has_affinity ? CPU_COUNT(&allowed) : static_cast<int>(::sysconf(_SC_NPROCESSORS_ONLN)),
      .memory = static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE))};
  limit_to_cgroups(capacity, contents("/proc/self/cgroup"), "/sys/fs/cgroup");
  capacity.workers = std::min(workers.value_or(capacity.cpus), most_attempts_by_open_files());
  return capacity;
}

}  // namespace flowrun
