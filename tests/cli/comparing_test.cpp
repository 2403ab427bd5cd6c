// Finding, labelling and comparing runs.

#include <csignal>

#include "common/cli.hpp"

namespace flowrun::testing {
namespace {

using ::testing::ContainsRegex;

class Finding : public Cli {
 public:
  Words listed(Words options) const {
    options.insert(options.begin(), "runs");
    Words names;
    for (const Json& run : json(options)) names.push_back(run["run"]);
    return names;
  }
};

TEST_F(Finding, ByStatusTagUserAndAge) {
  ok({"fanout", "--tag", "a", "--tag", "b"});
  expect(1, {"checkpoints", "--tag", "a"});
  const auto crashing = start(act({gate}));
  ASSERT_TRUE(appears("started"));
  EXPECT_THAT(listed({"--status", "running"}), ElementsAre("actions/1"));
  crashing->process().send_signal(SIGKILL);
  crashing->wait();

  EXPECT_THAT(listed({"--status", "running"}), IsEmpty());
  EXPECT_THAT(listed({"--status", "failed,crashed"}), ElementsAre("actions/1", "checkpoints/1"));
  EXPECT_THAT(listed({"--tag", "a"}), ElementsAre("checkpoints/1", "fanout/1"));
  EXPECT_THAT(listed({"--tag", "a", "--tag", "b"}), ElementsAre("fanout/1"));
  EXPECT_EQ(listed({"--user", json({"show"})["user"], "--newer-than", "1d"}).size(), 3);
  EXPECT_THAT(listed({"--user", "' OR 1 --"}), IsEmpty());
  EXPECT_THAT(ok({"runs", "--older-than", "1d"}).err, HasSubstr("No run matches"));
  refused({"runs", "--status", "faild"}, "did you mean failed?");
  refused({"runs", "--newer-than", "today"}, "is not a duration");
}

TEST_F(Finding, ByParametersAsTheyAreTyped) {
  ok({"parameters", "--name", "08", "--epochs", "10", "--labels", "a,b"});
  ok({"parameters", "--name", "8", "--epochs", "9", "--schedule", R"({"rate": 0.5})"});
  ok({built_program("tensor_flow"), "--rate", "0.1"});
  const std::map<std::string, Words> selects{{"name=08", {"parameters/1"}},
                                             {"name!=08", {"parameters/2"}},
                                             {"epochs>9", {"parameters/1"}},
                                             {"epochs<=9.5", {"parameters/2"}},
                                             {"epochs=ten", {}},
                                             {"labels=[a, b]", {"parameters/1"}},
                                             {R"(schedule={"rate": 0.5})", {"parameters/2"}},
                                             {"shuffle=yes", {"parameters/2", "parameters/1"}},
                                             {"rate=0.1", {"tensors/1"}},
                                             {"rate>0.1", {}}};
  for (const auto& [condition, runs] : selects)
    EXPECT_EQ(listed({"-p", condition}), runs) << condition;
  refused({"runs", "-p", "epochs"}, "is not a condition");
}

TEST_F(Finding, SortedByAnArtifactBeforeTheLimit) {
  for (const char* width : {"5", "2", "4"}) ok({"fanout", "--width", width});
  ok({"diamond"});
  EXPECT_THAT(listed({"--sort", "join/total"}),
              ElementsAre("fanout/1", "fanout/3", "fanout/2", "diamond/1"));
  EXPECT_THAT(listed({"--sort", "join/total", "--reverse", "--limit", "2"}),
              ElementsAre("fanout/2", "fanout/3"));
  EXPECT_THAT(listed({"--reverse", "--limit", "2"}), ElementsAre("fanout/1", "fanout/2"));
  EXPECT_THAT(ok({"runs", "--sort", "join/total", "--column", "parameters/width"}).out,
              ContainsRegex("join/total +parameters/width\nfanout/1 [^\n]* 30 +5\n"));
  refused({"runs", "--sort", "join/totl"}, "none of these runs has");
  refused({"runs", "--sort", "total"}, "expected TASK/ARTIFACT");
}

TEST_F(Finding, TheLatestSuccessfulRunHasAnAddress) {
  expect(1, act({"throw"}));
  refused({"show", "actions/latest-successful"}, "no run of actions has succeeded");
  ok(act({"true"}));
  expect(1, act({"throw"}));
  EXPECT_EQ(get("actions/latest-successful/act.0/result"), "true");
  EXPECT_EQ(get("latest-successful/act.0/result"), "true");
  EXPECT_EQ(json({"show", "latest"})["run"], "actions/3");
}

TEST_F(Finding, TagsAreAddedRemovedAndAddressed) {
  ok({"fanout"});
  ok({"fanout"});
  EXPECT_EQ(ok({"tag", "fanout/1", "best", "[a,b]", "--", "-x"}).out, "-x\n[a,b]\nbest\n");
  EXPECT_EQ(json({"show", "fanout/@best"})["run"], "fanout/1");
  EXPECT_EQ(json({"tag", "fanout/1", "--remove", "[a,b]", "--remove=-x"}), Json{"best"});
  ok({"tag", "latest", "best"});
  EXPECT_EQ(json({"show", "@best"})["run"], "fanout/2");
  refused({"tag", "fanout/1", "new", "--remove", "bets"}, "did you mean best?");
  EXPECT_EQ(ok({"tag", "fanout/1"}).out, "best\n");
  refused({"show", "fanout/@worst"}, "no run of fanout has the tag 'worst'");
  refused({"tag", "fanout/1", ""}, "cannot be empty");
}

using Diff = Cli;

TEST_F(Diff, ShowsWhatDiffersAndCountsTheRest) {
  ok({"fanout", "--width", "2"});
  ok({"fanout", "--width", "20", "--seed", "7"});
  const std::string table = ok({"diff", "fanout/1", "latest"}).out;
  for (const char* row : {"seed +0 +7\n", "width +2 +20 +.18\n", "square.2/square +- +4\n",
                          "join/total +1 +2470 +.2469\n", "8 more", "2 the same", "whole run"})
    EXPECT_THAT(table, ContainsRegex(row));
  EXPECT_THAT(table, Not(HasSubstr("executable")));
  EXPECT_THAT(ok({"diff", "fanout/1", "fanout/2", "--all"}).out, HasSubstr("square.19/square"));
  EXPECT_EQ(json({"diff", "fanout/1", "fanout/2"})["parameters"],
            R"([{"name": "width", "first": 2, "second": 20, "same": false}])"_json);
  refused({"diff", "fanout/1", "fanout/2/join"}, "not a task");
}

TEST_F(Diff, CoversCodeFailuresAndMetrics) {
  expect(1, {"checkpoints"});
  ok({"resume"});
  ok({"fanout"});
  const Json resumed = json({"diff", "checkpoints/1", "checkpoints/2"});
  EXPECT_EQ(resumed["results"][0], R"({"name": "train", "first": "failed", "same": false})"_json);
  EXPECT_EQ(resumed["metrics"][0]["first"], 1.0 / 8);
  EXPECT_EQ(resumed["metrics"][0]["second"], 1.0 / 64);
  EXPECT_THAT(ok({"diff", "checkpoints", "fanout"}).out, HasSubstr("executable"));
}

}  // namespace
}  // namespace flowrun::testing
