// What becomes of the results and checkpoints of code that has changed.

#include <fstream>

#include "common/cli.hpp"

namespace flowrun::testing {
namespace {

class OlderCode : public Cli {
 public:
  OlderCode() {
    build(1);
    write("broken");
    expect(1, {"./mine", "--keep-going"});
    fs::remove(path("broken"));
  }

  void build(int gain) const {
    fs::remove(path("mine"));
    fs::copy_file(built_program("restarts" + std::to_string(gain)), path("mine"));
  }
  Json weight() const { return get("restarts/latest/train/weight"); }
  Json marked() const { return json({"show"})["older_code"]; }
};

TEST_F(OlderCode, IsPassedOverWithItsCheckpoint) {
  build(100);
  EXPECT_THAT(ok({"resume"}).err, HasSubstr("flowrun resume restarts/1 --reuse train"));
  EXPECT_EQ(weight(), 1000);
  EXPECT_THAT(ran(), ElementsAre("prepare", "train", "sum", "trial.0", "trial.1"));
  EXPECT_THAT(marked(), IsEmpty());
  EXPECT_EQ(get("restarts/1/train/checkpoint"), Json({6, 6}));
}

TEST_F(OlderCode, IsKeptOnRequestAndMarkedForGoodWithAllThatIsMadeFromIt) {
  build(100);
  ok({"resume", "--reuse", "train"});
  EXPECT_EQ(weight(), 406);
  EXPECT_EQ(get("restarts/2/prepare/number"), 200);
  EXPECT_EQ(marked(), Json({"train", "sum"}));

  ok({"resume"});
  EXPECT_THAT(ran(), IsEmpty());
  EXPECT_EQ(tasks_by("older_code")["sum"], true);
  EXPECT_THAT(ok({"show"}).out, HasSubstr("reused, older code"));

  ok({"resume", "--strict"});
  EXPECT_EQ(weight(), 1000);
  EXPECT_THAT(marked(), IsEmpty());
}

TEST_F(OlderCode, KeepsItsExecutableInArchivesOnceItsRunIsRemoved) {
  const std::string first = json({"show"})["code"];
  build(100);
  ok({"resume", "--reuse", "all"});
  ok({"rm", "restarts/1"});
  ok({"export", "-o", "run.tar.zst"});
  environment["FLOWRUN_STORE"] = path("theirs");
  ok({"import", "run.tar.zst"});
  EXPECT_THAT(ok({"debug", "latest/prepare", "--original"}).out, HasSubstr("number = 2\n"));

  fs::remove(path("theirs/programs") / first);
  ok({"verify"});
  write("theirs/programs/" + first, "spoiled");
  EXPECT_THAT(expect(1, {"verify"}).out, HasSubstr(first + " is damaged"));
}

TEST_F(OlderCode, NeverEntersTheCache) {
  build(100);
  ok({"resume", "--reuse", "all"});
  EXPECT_THAT(ran(), ElementsAre("train", "sum"));
  ok({"./mine"});
  EXPECT_EQ(weight(), 1000);
}

TEST_F(OlderCode, MarksTheTrialsThatItsScoresGuide) {
  build(100);
  ok({"resume", "--reuse", "trial", "--trials", "3"});
  EXPECT_EQ(tasks_by("reused")["trial.2"], false);
  EXPECT_EQ(tasks_by("older_code")["trial.2"], true);
}

TEST_F(OlderCode, CountsAgainOnceTheEditIsUndone) {
  build(100);
  ok({"resume"});
  build(1);
  EXPECT_THAT(ok({"resume"}).err, HasSubstr("train started from its checkpoint"));
  EXPECT_THAT(ran(), ElementsAre("train", "sum"));
  EXPECT_EQ(weight(), 10);
}

TEST_F(OlderCode, IsAllOfAnExecutableThatHasNoSymbols) {
  if (!find_program("strip")) GTEST_SKIP() << "strip is not installed";
  ASSERT_TRUE(run_and_capture({.arguments = {"strip", path("mine")}}).status.ok());
  ok({"./mine"});
  ok({"resume"});
  EXPECT_THAT(ran(), IsEmpty());
  std::ofstream(path("mine"), std::ios::app) << '\n';
  EXPECT_THAT(ok({"resume"}).err, HasSubstr("the executable changed"));
  EXPECT_EQ(ran().size(), 6);
}

TEST_F(OlderCode, IsNotAcceptedByMistake) {
  refused({"resume", "--reuse", "trian"}, "did you mean train?");
  refused({"resume", "--reuse", "all", "--strict"}, "either --reuse or --strict");
}

using RestoredTask = OlderCode;

TEST_F(RestoredTask, CountsItsMetricsOnFromItsCheckpoint) {
  ok({"resume"});
  const Json points = json({"show", "restarts/2/train"})["metrics"]["loss"];
  ASSERT_EQ(points.size(), 10);
  for (const Json& point : points) EXPECT_EQ(point["value"], 100 - point["step"].get<int>());
}

}  // namespace
}  // namespace flowrun::testing
