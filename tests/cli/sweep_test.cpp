#include "common/cli.hpp"

namespace flowrun::testing {
namespace {

class Sweep : public Cli {
 public:
  /// The script gets `{x}` as $1.
  static Words sweep(const std::string& range, Words options,
                     const std::string& script = "echo $1") {
    options.insert(options.begin(), {"sweep", "--max-workers", "1", "--param", "x=" + range});
    options.insert(options.end(), {"--", "sh", "-c", script, "sh", "{x}"});
    return options;
  }
  static Words grid(const std::string& range, const std::string& script = "echo $1") {
    return sweep(range, {"--maximize", "--sampler", "grid"}, script);
  }

  Json column(const std::string& field, Words options = {}) const {
    options.insert(options.begin(), "trials");
    Json values;
    for (const Json& trial : json(options)) values.push_back(trial[field]);
    return values;
  }
};

TEST_F(Sweep, FindsTheMinimumOfACommand) {
  const Finished finished =
      ok({"sweep", "--param", "x=float(-5,10)", "--trials", "50", "--minimize", "--max-workers",
          "1", "--", "awk", R"(BEGIN { x = {x}; print "working"; print (x - 2) ^ 2 })"});
  EXPECT_NEAR(get("sweep/1/best/parameters")["x"].get<double>(), 2, 0.1);
  EXPECT_EQ(get("sweep/1/best/score"), column("score", {"--sort", "score"})[0]);
  EXPECT_THAT(finished.err, HasSubstr("50 finished, 0 pruned, 0 failed\n  best score  "));
  ok({"resume", "--trials", "60"});
  EXPECT_EQ(column("score").size(), 60);
}

TEST_F(Sweep, NanNeverWinsInAnyOrder) {
  std::array<std::string, 3> scores{"0.5", "0.7", "nan"};
  do {
    ok(grid("choice(" + scores[0] + "," + scores[1] + "," + scores[2] + ")"));
    EXPECT_EQ(get("sweep/latest/best/score"), 0.7);
  } while (std::ranges::next_permutation(scores).found);
  EXPECT_THAT(expect(1, grid("choice(nan,NaN)")).err, HasSubstr("no valid trial"));
}

TEST_F(Sweep, FailedTrialsAreRecordedAndTheStudyGoesOn) {
  ok(grid("choice(exit 3,true,echo done,echo flowrun-report soon,echo 1; echo)", R"(eval "$1")"));
  EXPECT_EQ(column("error"), R"(["ran sh, which exited with status 3", "printed no score",
      "printed 'done' last, which is not a score",
      "printed 'flowrun-report soon', which is not flowrun-report STEP SCORE", null])"_json);
}

TEST_F(Sweep, AfterAllFailedResumeTriesTheSamePointsAgain) {
  const Finished failed =
      expect(1, sweep("float(0,1)", {"--minimize", "--trials", "3"}, "cat score"));
  EXPECT_THAT(failed.err, HasSubstr("| cat: score: No such file"));
  const Json points = column("parameters");
  write("score", "1");
  ok({"resume"});
  EXPECT_EQ(column("parameters"), points);
}

TEST_F(Sweep, AReportCanEndTheCommand) {
  ok(grid("choice(5,6,7,8,9,1)",
          "echo flowrun-report 1 $1; test $1 != 1 || exec sleep 600; echo $1"));
  EXPECT_EQ(column("status")[5], "pruned");
  EXPECT_EQ(tasks_by("status")["trial.5"], "pruned");
  EXPECT_EQ(column("score"), "[5, 6, 7, 8, 9, 1]"_json);
}

TEST_F(Sweep, AChildThatLingersDoesNotHoldATrialUp) {
  ok(grid("choice(1)", "sleep 600 & echo $1"));
}

TEST_F(Sweep, TheBestTrialsFilesAreKept) {
  ok(grid("choice(1,3,2)", "echo model $1 >$FLOWRUN_OUTPUT/model; echo $1"));
  ok({"get", "sweep/1/best/files", "-o", "best"});
  EXPECT_EQ(read("best/model"), "model 3\n");
}

TEST_F(Sweep, FirstPointsComeFirst) {
  ok(sweep("log(0.001,1)", {"--minimize", "--trials", "3", "--first", "x=1e-2", "--first", "x=1"}));
  EXPECT_EQ(column("score")[0], 0.01);
  EXPECT_EQ(column("score")[1], 1);
}

TEST_F(Sweep, AParallelGridTriesEachPointOnce) {
  ok({"sweep", "--param", "a=int(1,4)", "--param", "b=float(0,1,0.5)", "--sampler", "grid",
      "--maximize", "--max-workers", "6", "--", "echo", "{a}0{b}"});
  const Json scores = column("score");
  EXPECT_EQ(scores.size(), 12);
  EXPECT_EQ(scores.get<std::set<double>>().size(), 12);
}

TEST_F(Sweep, ValuesStayTextInTheCommandAndInASpreadsheet) {
  ok(grid(R"x(choice(=1+1, "$(touch oops)", 'say "a,b"', -2))x", "echo -1"));
  EXPECT_FALSE(fs::exists(path("oops")));
  const std::string csv = ok({"trials", "--csv"}).out;
  EXPECT_THAT(csv, ::testing::StartsWith(R"("trial","status","score","seconds","x")"));
  for (const char* ending : {R"(,"'=1+1")", R"(,"say ""a,b""")", ",-2"})
    EXPECT_THAT(csv, HasSubstr(std::string(ending) + "\n"));
  EXPECT_THAT(csv, HasSubstr(R"("succeeded",-1,)"));
}

TEST_F(Sweep, TrialsCanBeSorted) {
  ok(grid("choice(9,10,2)"));
  EXPECT_EQ(column("score", {"--sort", "score"}), "[10, 9, 2]"_json);
  EXPECT_EQ(column("score", {"--sort", "x", "--limit", "2"}), "[2, 9]"_json);
  EXPECT_EQ(column("number", {"--reverse"}), "[2, 1, 0]"_json);
  EXPECT_THAT(ok({"trials"}).out,
              ::testing::ContainsRegex("trial.1 +succeeded +10 +[0-9.]+ +10\n"));
  refused({"trials", "--sort", "scroe"}, "did you mean score?");
}

TEST_F(Sweep, AScoreIsFoundByItsNameOnEitherStream) {
  ok(sweep(
      "int(1,8)", {"--maximize", "--score", "acc", "--sampler", "grid"},
      R"x(echo "acc: $((9 - $1))"; echo "loss=2 acc=tensor($1.5)" >&2; echo "val_acc: 0"; echo done)x"));
  EXPECT_EQ(get("sweep/1/best/score"), 8.5) << "none is pruned unasked";
  EXPECT_EQ(column("results")[0], R"({"loss": 2})"_json);
  EXPECT_THAT(ok({"trials", "--csv"}).out,
              ::testing::StartsWith("\"trial\",\"status\",\"score\",\"seconds\",\"x\",\"loss\"\n"));

  ok({"resume", "--pruner", "median"});
  EXPECT_EQ(column("status")[7], "pruned");
  ok({"resume", "--direction", "minimize", "--pruner", "none"});
  EXPECT_EQ(get("sweep/latest/best/score"), 1.5) << "the score keeps its name";
  expect(1, {"resume", "--direction", "maximize accc"});
  EXPECT_LT(column("error").size(), 6) << "a misspelt name does not cost every trial";
  EXPECT_EQ(column("error")[0], "printed no number as 'accc: NUMBER'; did you mean acc?");
}

TEST_F(Sweep, AScriptIsNotPrunedForItsClosingSummary) {
  ok(sweep("int(1,4)",
           {"--minimize", "--score", "loss", "--sampler", "grid", "--pruner", "halving"},
           "echo loss: $1"));
  EXPECT_EQ(column("status")[3], "succeeded");
}

TEST_F(Sweep, TrialsPrunedUnderOtherConstraintsRunAgain) {
  ok(sweep("choice(3,2,1)",
           {"--maximize", "--sampler", "grid", "--pruner", "halving", "--constraints", "size<9"},
           "echo size: $1; echo flowrun-report 0 $1; echo $1"));
  EXPECT_EQ(column("status"), R"(["succeeded", "pruned", "pruned"])"_json);
  ok({"resume", "--constraints", "size<3"});
  EXPECT_EQ(get("sweep/2/best/score"), 2);
  ok({"resume"});
  EXPECT_THAT(ran(), IsEmpty());
}

TEST_F(Sweep, SeveralScoresGiveAFront) {
  // The names are those of the trial's own artifacts and columns, to show that they do not clash.
  ok(sweep(
      "choice(1,2,3,4,5)",
      {"--sampler", "grid", "--score", "seconds", "--minimize", "--score", "score", "--maximize",
       "--constraints", "parameters<50"},
      R"(echo parameters: $10; echo "{\"seconds\": $1, \"score\": $(($1 == 3 ? 0 : $1 * 2))}")"));
  EXPECT_EQ(get("sweep/1/best/front"), R"([{"x": 1}, {"x": 2}, {"x": 4}])"_json);
  EXPECT_EQ(column("number", {"--front"}), "[0, 1, 3]"_json);
  EXPECT_EQ(column("number", {"--sort", "score"}), "[0, 1, 3, 2, 4]"_json);
  EXPECT_EQ(column("scores")[1], R"({"seconds": 2, "score": 4})"_json);
  EXPECT_THAT(ok({"trials"}).out,
              ::testing::ContainsRegex(
                  "status +result.seconds +score +front +feasible +seconds +x +parameters\n"));

  ok({"resume", "--constraints", "parameters>20"});
  EXPECT_THAT(ran(), ElementsAre("best"));
  EXPECT_EQ(column("number", {"--front"}), "[2, 3, 4]"_json);
  EXPECT_THAT(expect(1, {"resume", "--constraints", "parameters>99"}).err,
              HasSubstr("no valid trial: 5 broke a constraint or gave NaN"));
}

TEST_F(Sweep, StartsFromTheTrialsOfAnEarlierOneAndKeepsToThatOnResume) {
  const std::string parabola = R"(awk "BEGIN { print ($1 - 3) ^ 2 }")";
  ok(sweep("float(-50,50)", {"--minimize", "--trials", "12", "--sampler", "sobol"}, parabola));
  ok(sweep("float(-50,50)", {"--minimize", "--trials", "4", "--start-from", "sweep/latest"},
           parabola));
  EXPECT_EQ(column("parameters")[0], get("sweep/1/best/parameters"));
  EXPECT_NEAR(get("sweep/2/best/parameters")["x"].get<double>(), 3, 0.1);
  EXPECT_EQ(json({"resume", "--trials", "5"})["parameters"]["start-from"], "sweep/1/trial");
  EXPECT_THAT(ran(), ::testing::Contains("trial.4"));
  refused(sweep("int(1,2)", {"--minimize", "--start-from", "sweep/9"}),
          "cannot start a study from 'sweep/9'");
}

TEST_F(Sweep, TellsWhichHyperparametersMatter) {
  ok(sweep("float(0,1)", {"--minimize", "--trials", "12", "--param", "idle=float(0,1)"},
           "echo $1 # {idle}"));
  EXPECT_THAT(ok({"trials"}).err, HasSubstr("Importance for score: x 100%, idle 0%"));
  EXPECT_THAT(ok({"trials", "--importance", "--csv"}).out,
              HasSubstr("\"trial\",\"score\",\"x\",1\n"));
}

TEST_F(Sweep, MistakesAreRefusedUpFront) {
  const std::map<std::string, std::string> ranges{
      {"float(2,1)", "is reversed"},    {"float(1,1)", "is empty"},
      {"log(0,1)", "above zero"},       {"log(-1,1)", "above zero"},
      {"int(1,2.5)", "not a whole"},    {"float(0,inf)", "not finite"},
      {"float(0,1,0)", "step"},         {"choice()", "nothing to choose"},
      {"choice(a,a)", "twice"},         {"flaot(0,1)", "did you mean float?"},
      {"float(1)", "write float(LOW,"}, {"0..1", "write a range"}};
  for (const auto& [range, complaint] : ranges) refused(sweep(range, {"--minimize"}), complaint);
  refused(sweep("int(1,2)", {"--minimize", "--param", "y=int(1,2)"}), "--param y is not used");
  refused(sweep("int(1,2)", {"--minimize", "--param", "x=int(1,2)"}), "given twice");
  refused(sweep("int(1,2)", {}), "either --minimize or --maximize");
  refused(sweep("int(1,2)", {"--minimize", "--first", "x=3"}), "3 is not among the values of x");
  refused(sweep("int(1,2)", {"--minimize", "--trials", "0"}), "at least 1");
  refused(sweep("int(1,2)", {"--minimize", "--maximize"}), "one for each --score");
  refused(sweep("int(1,2)", {"--minimize", "--score", "a,b"}), "give --score for each");
  refused(sweep("int(1,2)", {"--minimize", "--constraints", "a=1"}), "is no constraint");
  refused(sweep("int(1,2)", {"--minimize", "--score", "a", "--score", "b", "--sampler", "cmaes"}),
          "takes one objective");
  refused(grid("float(0,1)"), "a grid needs a step for x");
  EXPECT_THAT(json({"runs"}), IsEmpty());
}

}  // namespace
}  // namespace flowrun::testing
