#include "common/cli.hpp"

namespace flowrun::testing {
namespace {

using Examples = Cli;

TEST_F(Examples, Fanout) {
  ok({"fanout", "--width", "10"});
  EXPECT_EQ(get("fanout/1/join/total"), 285);
  EXPECT_EQ(get("fanout/latest/square.7/square"), 49);
}

TEST_F(Examples, FanoutOverNothingRunsTheJoinOnce) {
  ok({"fanout", "--width", "0"});
  EXPECT_THAT(ran(), ElementsAre("start", "join"));
  EXPECT_EQ(get("fanout/1/join/total"), 0);
}

TEST_F(Examples, Diamond) {
  EXPECT_EQ(ok({"diamond"}).out, "Done\n");
  EXPECT_EQ(get("diamond/1/d/total"), 21);
}

TEST_F(Examples, Nested) {
  ok({"nested"});
  EXPECT_EQ(get("nested/1/join/table"), "[[], [0], [0, 2], [0, 3, 6]]"_json);
  EXPECT_EQ(get("nested/1/inner.3.2/product"), 6);
}

TEST_F(Examples, Switching) {
  ok({"switching", "--rows", "5000"});
  EXPECT_EQ(get("switching/1/report/summary"), "made a sampled fit of 5000");
  EXPECT_EQ(tasks_by("status")["exact"], "skipped");
  ok({"switching", "--rows", "0"});
  EXPECT_EQ(get("switching/2/report/summary"), "made nothing");
}

TEST_F(Examples, Looping) {
  ok({"looping"});
  EXPECT_NEAR(get("looping/1/end/root").get<double>(), std::sqrt(2), 1e-12);
  EXPECT_THAT(ok({"looping", "--rounds", "1"}).err, HasSubstr("at its limit of 1 round"));
  EXPECT_EQ(get("looping/2/end/root"), 1.5);
}

TEST_F(Examples, Subflows) {
  ok({"subflows"});
  EXPECT_EQ(get("subflows/1/baseline:score/error"), 4);
  EXPECT_EQ(get("subflows/1/compare/improved"), true);
}

TEST_F(Examples, Files) {
  write("my input.txt", "one\ntwo\n");
  ok({"files", "--input", "my input.txt"});
  EXPECT_EQ(ok({"get", "files/1/count/report"}).out, "2 lines\n");
  ok({"get", "files/1/split/lines", "-o", "lines"});
  EXPECT_EQ(read("lines/2.txt"), "two");
}

TEST_F(Examples, BigArtifact) {
  ok({"big_artifact", "--mib", "20"});
  EXPECT_EQ(get("big_artifact/1/read/bytes"), 20 << 20);
}

TEST_F(Examples, Commands) {
  write("$(touch oops).txt", "b\nc\na\n");
  ok({"commands", "--input", "$(touch oops).txt"});
  EXPECT_EQ(ok({"get", "commands/1/sort/sorted"}).out, "a\nb\nc\n");
  EXPECT_EQ(get("commands/1/count/lines"), 3);
  EXPECT_FALSE(fs::exists(path("oops")));
}

TEST_F(Examples, Policies) {
  ok({"policies"});
  EXPECT_EQ(get("policies/1/download/region"), "north");
  EXPECT_EQ(tasks_by("attempts")["download"], 3);
}

TEST_F(Examples, Survivors) {
  EXPECT_EQ(ok({"survivors"}).out, "Left out: train.1 threw: the loss diverged\n");
  EXPECT_EQ(get("survivors/1/join/best"), 0.75);
  EXPECT_EQ(tasks_by("status")["evaluate.1"], "skipped");
  ok({"resume"});
  EXPECT_THAT(ran(), ElementsAre("train.1"));
}

TEST_F(Examples, CheckpointsSurviveResume) {
  expect(1, {"checkpoints"});
  EXPECT_EQ(ok({"resume"}).out, "Starting at epoch 3\n");
  EXPECT_EQ(get("checkpoints/2/train/loss"), 1.0 / 64);
  EXPECT_EQ(json({"show", "checkpoints/2/train"})["metrics"]["loss"].size(), 6);
}

TEST_F(Examples, CheckpointsSurviveRetry) {
  EXPECT_EQ(ok({"checkpoints", "--with", "retries=1", "--with", "backoff=0"}).out,
            "Starting at epoch 0\nStarting at epoch 3\n");
}

TEST_F(Examples, Caching) {
  ok({"caching"});
  ok({"caching", "--offset", "1"});
  EXPECT_THAT(ran(), ElementsAre("use"));
  EXPECT_EQ(get("caching/2/use/answer"), 101);
  ok({"caching", "--size", "3"});
  EXPECT_THAT(ran(), ElementsAre("prepare", "use"));
}

TEST_F(Examples, Reporting) {
  ok({"reporting", "--terms", "[1]"});
  const Json peaks = get("reporting/1/approximate/peaks");
  EXPECT_EQ(peaks["rows"][0][0], 1);
  EXPECT_NEAR(peaks["rows"][0][1].get<double>(), 1.27324, 1e-5);  // 4 / pi
}

TEST_F(Examples, Tuning) {
  const Finished finished = ok({"tuning", "--max-workers", "1"});
  EXPECT_THAT(finished.err,
              ::testing::ContainsRegex("[0-9]+ finished, [1-9][0-9]* pruned, 0 failed"));
  EXPECT_NEAR(get("tuning/1/best/position").get<double>(), 0, 0.01);
  const Json trials = json({"trials"});
  EXPECT_EQ(trials.size(), 40);
  EXPECT_EQ(trials[0]["parameters"], R"({"rate": 0.01, "method": "plain"})"_json);
  for (const Json& trial : trials)
    EXPECT_EQ(trial["parameters"].contains("momentum"),
              trial["parameters"]["method"] == "momentum");
}

TEST_F(Examples, Pareto) {
  const Finished finished = ok({"pareto", "--max-workers", "1"});
  EXPECT_THAT(finished.err,
              ::testing::ContainsRegex("[0-9]+ finished, [1-9][0-9]* pruned, 0 failed"));
  Json cheapest;
  for (const Json& trial : json({"trials", "--front", "--sort", "cost"})) {
    EXPECT_LE(trial["results"]["table"], 12);
    if (cheapest.is_null() && trial["scores"]["digits"] >= 6) cheapest = trial["parameters"];
  }
  EXPECT_EQ(get("pareto/1/pick/parameters"), cheapest);
  EXPECT_THAT(expect(1, {"pareto", "--constraints", "tabel < 3"}).err,
              HasSubstr("did you mean table?"));
  EXPECT_LT(json({"trials"}).size(), 10) << "it ends at once";
}

TEST_F(Examples, RemoteCalls) {
  EXPECT_EQ(ok({"remote_calls"}).out,
            "3 letters\n5000000 letters\n9 / 2 is 4, and 1 is left\n"
            "The call threw: cannot divide by zero\n");
  EXPECT_EQ(json({"runs", "remote_calls"}).size(), 3);
}

TEST_F(Examples, EveryListedFlowIsWiredCorrectly) {
  const Json flows = json({"flows"});
  EXPECT_GT(flows.size(), 10);
  for (const Json& flow : flows) ok({"check", flow["flow"]});
}

}  // namespace
}  // namespace flowrun::testing
