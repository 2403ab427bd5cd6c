#include <csignal>

#include "common/cli.hpp"

namespace flowrun::testing {
namespace {

class Studies : public Cli {
 public:
  Studies() { environment["PROBE"] = "studies"; }

  static Words serial(Words options) {
    options.insert(options.begin(), {built_program("probe"), "--max-workers", "1"});
    return options;
  }

  /// What each trial of the newest run tried, and how that went.
  Json sequence() const {
    Json entries;
    for (const Json& trial : json({"trials"}))
      entries.push_back({trial["status"], trial["parameters"], trial["score"]});
    return entries;
  }
};

TEST_F(Studies, OneThatIsKilledAndResumedGivesTheSequenceOfAnUnbrokenOne) {
  const std::string script =
      std::string("test $TASK != trial.0.5 && { test $TASK != trial.0.12 || { ") + gate + "; }; }";
  const auto broken = start(serial({"--script", script, "--seed", "3"}));
  ASSERT_TRUE(appears("started"));
  broken->process().send_signal(SIGKILL);
  broken->wait();
  const Json interrupted = json({"trials"})[12];
  EXPECT_EQ(interrupted["status"], "crashed");

  write("go");
  ok({"resume"});
  const Json resumed = sequence();
  EXPECT_EQ(resumed.size(), 20);
  EXPECT_EQ(resumed[12][1]["x"], interrupted["parameters"]["x"]);
  ok(serial({"--script", script, "--seed", "3"}));
  EXPECT_EQ(sequence(), resumed);
  ok(serial({"--script", script, "--seed", "4"}));
  EXPECT_NE(sequence(), resumed);
}

TEST_F(Studies, ResumeExtendsAFinishedOneAndRerunsNoTrial) {
  const std::string script = "test $TASK != trial.0.2";
  ok(serial({"--script", script}));
  ok({"resume"});
  EXPECT_THAT(ran(), IsEmpty());

  const Json forecast = json({"resume", "--trials", "22", "--dry-run"});
  EXPECT_EQ(forecast[19]["action"], "reuse");
  EXPECT_EQ(forecast[20]["action"], "run");
  ok({"resume", "--trials", "22", "--max-workers", "1"});
  Words again = ran();
  std::erase(again, "join");
  EXPECT_THAT(again, ElementsAre("trial.0.20", "trial.0.21"));

  const Json extended = sequence();
  ok(serial({"--script", script, "--trials", "22"}));
  EXPECT_EQ(sequence(), extended);
}

TEST_F(Studies, ARetryGetsTheSameValues) {
  ok(serial({"--script", "test -e $TASK || ! touch $TASK", "--with", "retries=1", "--with",
             "backoff=0", "--trials", "1"}));
  EXPECT_EQ(tasks_by("attempts")["trial.0.0"], 2);
  const Json retried = json({"trials"})[0]["parameters"];
  EXPECT_THAT(ok({"debug", "studies/1/trial.0.0"}).out,
              HasSubstr("score = " +
                        tasks_by("artifacts")["trial.0.0"]["score"]["preview"].get<std::string>()));
  EXPECT_EQ(get("studies/1/trial.0.0/best"), retried);
}

TEST_F(Studies, TheTimeLimitCountsOverResumes) {
  ok(serial({"--script", "sleep 0.2", "--time", "100ms"}));
  EXPECT_EQ(json({"trials"}).size(), 1);
  EXPECT_EQ(json({"resume", "--dry-run"})[1]["reason"], "the study's time is up");
  ok({"resume"});
  EXPECT_THAT(ran(), IsEmpty());
  ok({"resume", "--time", "1h", "--trials", "3"});
  EXPECT_EQ(json({"trials"}).size(), 3);
}

TEST_F(Studies, TrialsRunSideBySideOnFractionsOfAGpu) {
  environment["FLOWRUN_GPUS"] = "0";
  const std::string meet =
      "touch $TASK; until test $(ls trial.* | wc -l) -ge 4; do sleep 0.01; done";
  ok({built_program("probe"), "--script", meet, "--trials", "4", "--max-workers", "8", "--with",
      "trial.gpus=0.25"});
  EXPECT_EQ(tasks_by("devices")["trial.0.3"], R"(["0"])"_json);
}

TEST_F(Studies, EachItemOfAForeachHasItsOwn) {
  ok(serial({"--centres", "-3,3", "--trials", "40"}));
  const auto best_x = [&](const std::string& study) {
    return json({"trials", "studies/1/" + study, "--sort", "score"})[0]["parameters"]["x"]
        .get<double>();
  };
  EXPECT_NEAR(best_x("trial.0"), -3, 1);
  EXPECT_NEAR(best_x("trial.1"), 3, 1);
}

TEST_F(Studies, OneWithNoValidTrialCanBeCaught) {
  ok(serial({"--script", "throw", "--trials", "2"}));
  EXPECT_EQ(get("studies/1/join/error"),
            "the study trial.0 has no valid trial: 2 failed and 0 pruned");
}

TEST_F(Studies, CtrlCDoesNotPassForTheEndOfOne) {
  const auto run = start(serial(
      {"--trials", "2", "--script", std::string("test $TASK = trial.0.0 || { ") + gate + "; }"}));
  ASSERT_TRUE(appears("started"));
  run->process().send_signal(SIGINT);
  EXPECT_EQ(run->wait().status, 130);
  EXPECT_EQ(tasks_by("status"),
            R"({"trial.0.0": "succeeded", "trial.0.1": "cancelled", "join": "pending"})"_json);
}

TEST_F(Studies, ImpossibleSettingsAreRefusedBeforeAnyTask) {
  refused(serial({"--trials", "0"}), "--trials: trials must be at least 1");
  refused(serial({"--sampler", "tep"}), "did you mean tpe?");
  refused(serial({"--time", "soon"}), "is not a duration");
  EXPECT_THAT(json({"runs"}), IsEmpty());
}

}  // namespace
}  // namespace flowrun::testing
