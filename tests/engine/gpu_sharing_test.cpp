#include <gmock/gmock.h>

#include "execution/gpus.hpp"
#include "execution/resources.hpp"

namespace flowrun {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

std::vector<std::string> selected(const std::optional<std::string>& declared,
                                  const std::optional<std::string>& inherited) {
  const DriverGpus driver{.devices = {{.identity = "GPU-aa"}, {.identity = "GPU-ab"}}};
  std::vector<std::string> pairs;
  for (const Gpu& gpu : select_gpus(driver, declared, inherited))
    pairs.push_back(gpu.token + "=" + gpu.identity);
  return pairs;
}

TEST(GpuSelection, EverySpellingOfADeviceHasOneIdentity) {
  EXPECT_THAT(selected({}, {}), ElementsAre("0=GPU-aa", "1=GPU-ab"));
  EXPECT_THAT(selected({}, "GPU-ab,1,0"), ElementsAre("GPU-ab=GPU-ab", "0=GPU-aa"));
}

TEST(GpuSelection, EndsAtATokenThatCudaWouldNotTake) {
  EXPECT_THAT(selected({}, "1,7,0"), ElementsAre("1=GPU-ab"));
  EXPECT_THAT(selected({}, "GPU-a"), IsEmpty());
}

TEST(GpuSelection, ADeclaredListReplacesDiscovery) {
  EXPECT_THAT(selected("1, 7", "0"), ElementsAre("1=GPU-ab", "7=7"));
  EXPECT_THAT(selected("", "0"), IsEmpty());
}

class Leases : public ::testing::Test {
 public:
  /// Joins the queue, and tries once.
  std::unique_ptr<Lease> ask(double gpus, std::uint64_t memory = 0) const {
    const std::vector<Gpu> machine{{.identity = "small", .memory = 16},
                                   {.identity = "large", .memory = 80}};
    auto lease = std::make_unique<Lease>(
        folder.path(), claim_for({.gpus = gpus, .gpu_memory = memory}, machine, "test"));
    lease->try_acquire();
    return lease;
  }

  TemporaryFolder folder;
};

TEST_F(Leases, FractionsArePackedToLeaveWholeDevicesFree) {
  const std::array thirds{ask(1.0 / 3), ask(1.0 / 3), ask(1.0 / 3)};
  for (const auto& third : thirds) EXPECT_THAT(third->claim().granted, ElementsAre("small"));
  const auto whole = ask(1);
  EXPECT_THAT(whole->claim().granted, ElementsAre("large"));
  EXPECT_FALSE(ask(0.01)->try_acquire());
}

TEST_F(Leases, ALargeRequestIsNotStarvedByLaterSmallOnes) {
  auto holder = ask(1);
  auto both = ask(2);
  const auto later = ask(1);
  EXPECT_FALSE(later->try_acquire());
  holder.reset();
  EXPECT_FALSE(later->try_acquire());
  EXPECT_TRUE(both->try_acquire());
  both.reset();
  EXPECT_TRUE(later->try_acquire());
}

TEST_F(Leases, AWaiterHoldsBackOnlyTheDevicesThatItCouldUse) {
  const auto holder = ask(1, 40);
  const auto waiter = ask(1, 40);
  EXPECT_FALSE(waiter->try_acquire());
  EXPECT_THAT(ask(1)->claim().granted, ElementsAre("small"));
  EXPECT_EQ(read_claims(folder.path()).size(), 2);
}

}  // namespace
}  // namespace flowrun
