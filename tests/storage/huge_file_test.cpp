#include <sys/resource.h>

#include "storage/storage.hpp"

namespace flowrun::testing {
namespace {

/// Of any one command that this process has run. Their tasks are not counted.
long peak_memory_of_commands() {
  rusage usage{};
  ::getrusage(RUSAGE_CHILDREN, &usage);
  return usage.ru_maxrss * 1024;
}

using HugeFile = Storage;

TEST_F(HugeFile, FiveGibibytesRoundTripInLittleMemory) {
  ok({"big_artifact", "--mib", "5120"});
  EXPECT_EQ(get("big_artifact/1/read/bytes"), 5ULL << 30);
  ok({"get", "big_artifact/1/write/noise", "-o", "noise"});
  EXPECT_EQ(fs::file_size(path("noise")), 5ULL << 30);

  const auto is_little = ::testing::AllOf(::testing::Gt(1 << 20), ::testing::Lt(256 << 20));
  EXPECT_THAT(peak_memory_of_commands(), is_little);
  const Json peaks = tasks_by("peak_memory");
  for (const char* task : {"write", "read"})
    EXPECT_THAT(peaks[task].get<long>(), is_little) << task;
}

}  // namespace
}  // namespace flowrun::testing
