// `flowrun export` and `flowrun import`.

#include "storage/storage.hpp"
#include "store/database.hpp"
#include "store/schema.hpp"

namespace flowrun::testing {
namespace {

using Archives = Storage;

TEST_F(Archives, CarryARunWithThoseThatItResumes) {
  ok(act({"true"}));
  expect(1, act({"echo first", "echo second; test -e a"}, {"--keep-going", "--tag", "mine"}));
  write("a");
  expect(1, {"resume", "--join", "test -e b"});
  const Json shown = json({"show", "actions/3"});
  hand_over("actions/3");

  EXPECT_EQ(import().out, "actions/3\n");
  EXPECT_EQ(json({"runs"}).size(), 2);
  EXPECT_EQ(json({"show", "actions/3"}), shown);
  EXPECT_THAT(ok({"show", "actions/2"}).out, HasSubstr("mine"));
  EXPECT_EQ(ok({"logs", "actions/3/act.0"}).out, "first\n");
  write("b");
  ok({"resume"});
  EXPECT_THAT(ran(), ElementsAre("join"));
}

TEST_F(Archives, CarryTheRunThatACachedResultCameFrom) {
  ok({"caching"});
  ok({"caching", "--offset", "1"});
  hand_over("caching");
  import();
  EXPECT_EQ(tasks_by("origin")["prepare"], "caching/1");
  EXPECT_EQ(get("caching/2/use/answer"), 101);
}

TEST_F(Archives, CarryTrialsAndMetrics) {
  environment["PROBE"] = "studies";
  ok({built_program("probe"), "--trials", "5"});
  const Json trials = json({"trials"});
  const Json trial = json({"show", "studies/1/trial.0.0"});
  hand_over("studies");
  import();
  EXPECT_EQ(json({"trials"}), trials);
  EXPECT_EQ(json({"show", "studies/1/trial.0.0"}), trial);
  ok({"resume", "--trials", "6"});
  EXPECT_THAT(ran(), ::testing::Contains("trial.0.5"));
  EXPECT_THAT(ran(), Not(::testing::Contains("trial.0.4")));
}

TEST_F(Archives, CarryTheExecutable) {
  fs::copy_file(built_program("checkpoints"), path("mine"));
  expect(1, {"./mine"});
  hand_over("checkpoints");
  fs::remove(path("mine"));
  fs::remove_all(path("store"));
  import();
  EXPECT_THAT(ok({"resume"}).out, HasSubstr("Starting at epoch 3"));
}

TEST_F(Archives, GiveNewNumbersOnceAndOnlyWhereTheyClash) {
  ok(act({"echo mine"}));
  ok({"resume"});
  hand_over("actions");
  ok(act({"echo theirs"}));
  EXPECT_EQ(import().out, "actions/3\n");
  EXPECT_THAT(import().err, HasSubstr("actions/2 is already here, as actions/3"));
  EXPECT_EQ(json({"runs"}).size(), 3);
  EXPECT_EQ(json({"show"})["resumed_from"], "actions/2");
  EXPECT_EQ(ok({"logs", "actions/3/act.0"}).out, "mine\n");
  EXPECT_EQ(ok({"logs", "actions/1/act.0"}).out, "theirs\n");

  ok({"resume"});
  ok({"export", "-o", "run.tar.zst"});
  use_store("store");
  EXPECT_EQ(import().out, "actions/4\n");
  EXPECT_EQ(json({"runs"}).size(), 3);
  EXPECT_EQ(json({"show"})["resumed_from"], "actions/2");
}

TEST_F(Archives, PassThroughAPipe) {
  ok(keeping(weights));
  Command pipeline = command({});
  pipeline.arguments = {"sh", "-c", R"("$0" export -o - | FLOWRUN_STORE=theirs "$0" import -)",
                        built_program("flowrun")};
  EXPECT_EQ(Started(pipeline).wait().out, "exec/1\n");
  use_store("theirs");
  EXPECT_TRUE(has_kept("exec/1", weights));
}

TEST_F(Archives, AreNotMadeOfARunningRunButOfACrashedOne) {
  const auto run = start(act({gate}));
  ASSERT_TRUE(appears("started"));
  refused({"export", "-o", "run.tar.zst"}, "actions/1 is still running");
  run->process().send_signal(SIGKILL);
  run->wait();
  hand_over("actions");
  import();
  // As if it came from another machine, whose clock is ahead.
  Database(path("theirs/catalog.sqlite"), catalog_migrations)
      .run("UPDATE runs SET boot = 'another', heartbeat = heartbeat + 3600", {});
  EXPECT_EQ(json({"show"})["status"], "crashed");
}

TEST_F(Archives, AreNotLeftHalfWritten) {
  ok(keeping(weights));
  refused({"export"}, "with -o FILE");
  refused({"export", "-o", "nowhere/run"}, "there is no folder");
  for (const fs::path& file : files_under(path("store/blobs"))) {
    if (fs::file_size(file) == weights.size()) write_file(file, "rotten");
  }
  EXPECT_THAT(expect(1, {"export", "-o", "run"}).err, HasSubstr("is damaged"));
  EXPECT_FALSE(fs::exists(path("run")));
}

}  // namespace
}  // namespace flowrun::testing
