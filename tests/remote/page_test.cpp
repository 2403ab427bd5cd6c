// The web page of a run on other machines. What the browser does is in tests/web/remote_page.mjs.

#include <flowrun/support/text.hpp>

#include "cloud/clouds.hpp"

namespace flowrun::testing {
namespace {

class RemotePage : public Clouds {
 public:
  std::string script() const {
    return here("echo early $RANK; until test -e go; do sleep 0.05; done; echo late $RANK");
  }

  void watch(const Words& arguments, const std::string& scene) const {
    const auto run = start(arguments);
    const auto server = start({"ui", "--port", "0"});
    ASSERT_TRUE(eventually([&] { return server->out().ends_with('\n'); })) << server->err();
    const Finished browser =
        Started({.arguments = {"node", SOURCE_FOLDER "/tests/web/remote_page.mjs",
                               std::string(trim(server->out())), scene},
                 .folder = work.path(),
                 .environment = {{"FLOWRUN_BUILD", built_program("").parent_path().parent_path()}}})
            .wait();
    write("go");
    EXPECT_EQ(run->wait().status, 0) << run->err();
    if (browser.status == 77) GTEST_SKIP() << browser.err;
    EXPECT_EQ(browser.status, 0) << browser.out << browser.err;
  }
};

TEST_F(RemotePage, ShowsALiveLogByRankAndALaneForEachGpu) {
  REQUIRE_SERVER(use_lab());
  watch(act({script()}, {"--on", "act=lab", "--with", "act.nodes=2", "--with", "act.gpus=1"}),
        "ranks");
}

TEST_F(RemotePage, ShowsTheCostOfARentedMachine) {
  REQUIRE_SERVER(use_aws("[prices]\n'm6i.large' = 3600"));
  watch(act_in_cloud({script()}, {"--vm-type", "m6i.large"}), "costs");
}

}  // namespace
}  // namespace flowrun::testing
