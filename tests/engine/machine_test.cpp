#include <gtest/gtest.h>

#include "execution/resources.hpp"

namespace flowrun {
namespace {

Capacity limited_by(std::string_view memberships, const std::map<fs::path, std::string>& files) {
  const TemporaryFolder mount;
  for (const auto& [name, content] : files) {
    fs::create_directories((mount.path() / name).parent_path());
    write_file(mount.path() / name, content + "\n");
  }
  Capacity capacity{.cpus = 64, .memory = 9000};
  limit_to_cgroups(capacity, memberships, mount.path());
  return capacity;
}

TEST(Cgroups, TheTightestOfAGroupAndItsParentsCounts) {
  const Capacity capacity = limited_by("0::/jobs/mine\n", {{"jobs/memory.max", "4000"},
                                                           {"jobs/cpu.max", "max 100000"},
                                                           {"jobs/mine/memory.max", "max"},
                                                           {"jobs/mine/cpu.max", "250000 100000"},
                                                           {"jobs/other/memory.max", "1"}});
  EXPECT_EQ(capacity.cpus, 2);
  EXPECT_EQ(capacity.memory, 4000);
}

TEST(Cgroups, VersionOneIsReadAndAFractionOfACoreIsOne) {
  const Capacity capacity = limited_by("4:cpu,cpuacct:/box\n3:memory:/box\n",
                                       {{"cpu,cpuacct/cpu.cfs_quota_us", "50000"},
                                        {"cpu,cpuacct/cpu.cfs_period_us", "100000"},
                                        {"memory/box/memory.limit_in_bytes", "2000"}});
  EXPECT_EQ(capacity.cpus, 1);
  EXPECT_EQ(capacity.memory, 2000);
}

TEST(Cgroups, NoLimitChangesNothing) {
  const Capacity capacity = limited_by(
      "1:cpu:/\n", {{"cpu/cpu.cfs_quota_us", "-1"}, {"cpu/cpu.cfs_period_us", "100000"}});
  EXPECT_EQ(capacity.cpus, 64);
  EXPECT_EQ(capacity.memory, 9000);
}

}  // namespace
}  // namespace flowrun
