#include <sys/resource.h>

#include "storage/storage.hpp"

namespace flowrun::testing {
namespace {

/// Of any one process that has ended under this one.
long most_mebibytes_used() {
  rusage usage{};
  ::getrusage(RUSAGE_CHILDREN, &usage);
  return usage.ru_maxrss / 1024;
}

using HugeFile = Storage;

TEST_F(HugeFile, FiveGibibytesRoundTripInLittleMemory) {
  ok({"big_artifact", "--mib", "5120"});
  EXPECT_EQ(get("big_artifact/1/read/bytes"), 5ULL << 30);
  ok({"get", "big_artifact/1/write/noise", "-o", "noise"});
  EXPECT_EQ(fs::file_size(path("noise")), 5ULL << 30);
  EXPECT_LT(most_mebibytes_used(), 256);

  // The measure does see tasks.
  ok(act({"dd if=/dev/zero of=/dev/null bs=300M count=1"}));
  EXPECT_GT(most_mebibytes_used(), 256);
}

}  // namespace
}  // namespace flowrun::testing
