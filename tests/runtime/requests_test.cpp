// The runtime's functions, as a front end other than the command line calls them.

#include <flowrun/artifacts/values.hpp>

#include "common/cli.hpp"
#include "common/throws.hpp"
#include "runtime/runtime.hpp"

namespace flowrun::testing {
namespace {

class Requests : public Cli {
 public:
  /// As it would arrive from another process.
  RunRequest sent(RunRequest request) const {
    request.folder = work.path();
    request.variables = {{"PATH", variable("PATH").value()},
                         {"FLOWRUN_STORE", "store"},
                         {"FLOWRUN_CONFIG", ""},
                         {"WORD", "sent"}};
    return decode<RunRequest>(encode(request));
  }

  static RunRequest acting(const Words& actions) {
    return {.flow = built_program("probe"),
            .parameters = {{"actions", Json(actions).dump()}},
            .max_workers = 1};
  }

  RunObserver observer;
};

TEST_F(Requests, SayWhereARunHappensAndWhatItsTasksSee) {
  change_environment({{"OWN", "of the caller"}});
  const fs::path before = fs::current_path();
  EXPECT_EQ(flowrun::start(sent(acting({"echo $WORD$OWN >seen"})), observer).status,
            Status::succeeded);
  EXPECT_EQ(read("seen"), "sent\n");
  EXPECT_EQ(json({"runs"})[0]["run"], "actions/1");
  EXPECT_EQ(fs::current_path(), before);
  EXPECT_EQ(variable("OWN"), "of the caller");
  EXPECT_EQ(variable("WORD"), std::nullopt);
}

TEST_F(Requests, AForecastSaysWhatAResumeThenDoes) {
  EXPECT_EQ(flowrun::start(sent(acting({"true", "test -e go"})), observer).status, Status::failed);
  std::vector<Forecast::Action> actions;
  for (const Forecast& task : forecast(sent({}), observer)) actions.push_back(task.action);
  using enum Forecast::Action;
  EXPECT_THAT(actions, ElementsAre(reuse, run, undecided));
  write("go");
  EXPECT_EQ(resume(sent({.run = "actions/1"}), observer).name(), "actions/2");
  EXPECT_THAT(ran(), ElementsAre("act.1", "join"));
}

TEST_F(Requests, CancelARunOfAnotherProcess) {
  const auto other = start(act({gate}));
  ASSERT_TRUE(appears("started"));
  EXPECT_EQ(cancel(sent({.run = "actions/1"}), observer).status, Status::cancelled);
}

TEST_F(Requests, ThatMakeNoSenseAreRefused) {
  EXPECT_ERROR(flowrun::start(sent({}), observer), "names no flow");
  EXPECT_ERROR(flowrun::start(sent({.flow = "fanout", .command = {"true"}}), observer),
               "only exec and sweep");
}

TEST_F(Requests, AProgramThatGreetsWithAnotherVersionIsRefused) {
  const std::string hello = to_frame(Hello{.protocol = 1000});
  const std::uint64_t size = hello.size();
  write("hello", std::string(reinterpret_cast<const char*>(&size), sizeof size) + hello);
  EXPECT_ERROR(FlowServer({"sh", "-c", R"(cat "$0" >&3)", path("hello")}, "later.cpp"),
               "later.cpp was built for another version of flowrun");
  EXPECT_THAT(hello, HasSubstr("protocol"));
}

}  // namespace
}  // namespace flowrun::testing
