// rm, gc and du, in a store that keeps its own blobs.

#include <ranges>

#include "storage/ordeal.hpp"
#include "store/catalog.hpp"
#include "store/schema.hpp"
#include "store/store_users.hpp"

namespace flowrun::testing {
namespace {

class Cleanup : public Ordeal {
 public:
  Words runs() const {
    Words names;
    for (const Json& run : json({"runs"})) names.push_back(run["run"]);
    return names;
  }
  bool holds(const std::string& bytes) const {
    return fs::exists(path("store/blobs") / Digest::of(bytes).hex().insert(2, "/"));
  }
  void change_catalog(const std::string& statement) const {
    Database(path("store/catalog.sqlite"), catalog_migrations).run(statement, {});
  }
  void age(const fs::path& name, int days) const {
    fs::last_write_time(path(name), fs::file_time_type::clock::now() - std::chrono::days(days));
  }
};

TEST_F(Cleanup, FreesOnlyWhatTheRemovedRunAloneHeld) {
  ok(keeping(weights));
  ok(keeping(weights));
  ok(keeping(noise(100'000, 1)));
  ok({"rm", "exec/1", "exec/3"});
  EXPECT_THAT(runs(), ElementsAre("exec/2"));
  refused({"show", "exec/1"}, "there is no run exec/1");

  const Json forecast = json({"gc", "--dry-run"});
  EXPECT_TRUE(holds(noise(100'000, 1)));
  EXPECT_EQ(json({"gc"})["blobs"], forecast["blobs"]);
  EXPECT_FALSE(holds(noise(100'000, 1)));
  EXPECT_TRUE(has_kept("exec/2", weights));
  EXPECT_EQ(json({"gc"})["bytes"], 0);
}

TEST_F(Cleanup, LeavesNothingOfAllRunsButTheirNumbers) {
  ok(ordeal());
  ok({"resume"});
  ok({"gc", "--keep-last", "0"});
  for (const char* folder : {"blobs", "programs", "logs", "scratch", "users"})
    EXPECT_THAT(files_under(path("store") / folder), IsEmpty()) << folder;
  Database catalog(path("store/catalog.sqlite"), catalog_migrations);
  for (const std::string table :
       {"runs", "removed_runs", "run_inputs", "tasks", "attempts", "metrics"})
    catalog.run("SELECT 1 FROM " + table, {}, [&](const Row&) { ADD_FAILURE() << table; });
  ok(ordeal());
  EXPECT_THAT(runs(), ElementsAre("ordeal/3"));
}

TEST_F(Cleanup, KeepsTheLogsAttemptsAndMetricsOfReusedTasks) {
  ok(ordeal({"--width", "3"}));
  ok({"resume", "--width", "2"});
  const Json before = json({"show", "ordeal/2/grow.1"});
  ASSERT_EQ(before["reused"], true);
  ok({"rm", "ordeal/1"});
  EXPECT_EQ(json({"gc"})["logs"]["count"], 1);
  EXPECT_EQ(json({"show", "ordeal/2/grow.1"}), before);
  EXPECT_EQ(ok({"logs", "ordeal/2/grow.1"}).out, "grown\n");
  ok({"verify"});
  ok({"resume"});
  EXPECT_THAT(ran(), IsEmpty());

  hand_over("ordeal/3");
  import();
  import();
  EXPECT_THAT(runs(), ElementsAre("ordeal/3", "ordeal/2"));
  ok({"gc"});
  ok({"verify"});
  EXPECT_EQ(ok({"logs", "ordeal/3/grow.1"}).out, "grown\n");
}

TEST_F(Cleanup, LetsARemovedRunBeImportedAgain) {
  ok(keeping(weights));
  ok({"export", "-o", "run.tar.zst"});
  ok({"rm", "exec/1"});
  EXPECT_EQ(import().out, "exec/2\n");
  ok({"gc"});
  EXPECT_TRUE(has_kept("exec/2", weights));
}

TEST_F(Cleanup, KeepsCheckpointsParametersAndPrograms) {
  expect(1, act({"checkpoint; throw"}));
  write("input", std::string(100'000, 'x'));
  fs::copy_file(built_program("files"), path("mine"));
  ok({path("mine"), "--input", "input"});
  fs::remove(path("mine"));
  fs::remove(path("input"));
  ok({"gc"});
  ok({"resume", "files", "--from", "split"});
  ok({"resume", "actions"});
  EXPECT_EQ(get("actions/2/act.0/result"), "restored 1048576");
}

TEST_F(Cleanup, ARemovedRunIsNeitherCachedNorResumedFrom) {
  ok({"caching"});
  ok({"rm", "caching/1"});
  ok({"caching"});
  EXPECT_THAT(ran(), ElementsAre("prepare", "use"));

  Catalog catalog(path("store/catalog.sqlite"));
  RunRecord late{.flow = "caching", .resumed_from = 1};
  EXPECT_THROW(catalog.create_run(late, {}), Error);
  EXPECT_THROW(catalog.change_tags(1, {.added = {"best"}}), Error);
}

TEST_F(Cleanup, RmRefusesWhatMayBeAMistake) {
  ok({"caching"});
  ok({"caching", "--tag", "best"});
  const auto running = start({"exec", "--", "sh", "-c", gate});
  ASSERT_TRUE(appears("started"));
  refused({"rm", "caching"}, "name the run in full");
  refused({"rm", "caching/1/use"}, "not a task");
  refused({"rm", "caching/1", "caching/9"}, "there is no run caching/9");
  refused({"rm", "caching/1", "caching/2"}, "is tagged best");
  refused({"rm", "exec/1", "--force"}, "still running");
  EXPECT_EQ(runs().size(), 3);
  ok({"rm", "caching/@best", "--force"});
  EXPECT_THAT(runs(), ElementsAre("exec/1", "caching/1"));
}

TEST_F(Cleanup, RemovesTheRunsThatNoLimitKeeps) {
  ok({"caching", "--tag", "best"});
  for (int i = 0; i < 3; ++i) ok({"caching"});
  ok({"exec", "--", "true"});
  change_catalog("UPDATE runs SET started = 1, finished = 2 WHERE id != 3");
  const auto expired = [&](Words options) {
    options.insert(options.begin(), {"gc", "--dry-run"});
    return json(options)["runs"].get<Words>();
  };
  EXPECT_THAT(expired({}), IsEmpty());
  EXPECT_THAT(expired({"--keep-last", "1"}), ElementsAre("caching/2", "caching/3"));
  EXPECT_THAT(expired({"--older-than", "30d"}), ElementsAre("caching/2", "caching/4", "exec/1"));
  EXPECT_THAT(expired({"exec", "--older-than", "30d"}), ElementsAre("exec/1"));
  EXPECT_THAT(expired({"--older-than", "1d", "--keep-last", "1", "--include-tagged"}),
              ElementsAre("caching/1", "caching/2"));
  EXPECT_THAT(ok({"gc", "--keep-last", "1"}).err, HasSubstr("caching/1 stays: it is tagged best"));
  EXPECT_THAT(runs(), ElementsAre("exec/1", "caching/4", "caching/1"));

  refused({"gc", "--keep-last", "-1"}, "whole number");
  refused({"gc", "--older-than", "30"}, "as in 30d");
  refused({"gc", "--older-than", "soon"}, "not a duration");
  refused({"gc", "cachin", "--keep-last", "1"}, "did you mean caching");
  refused({"gc", "caching"}, "say which runs");
}

TEST_F(Cleanup, KeepsTheRunsThatAnUnfinishedOneResumes) {
  expect(1, act({"true"}, {"--join", "test -e mended"}));
  expect(1, {"resume"});
  EXPECT_THAT(ok({"gc", "--keep-last", "1"}).err, HasSubstr("resumed by actions/2"));
  write("mended");
  ok({"resume"});
  ok({"gc", "--keep-last", "1"});
  EXPECT_THAT(runs(), ElementsAre("actions/3"));
}

TEST_F(Cleanup, FreesARemovedRunBesideARunningOne) {
  ok(keeping(weights));
  const auto running = start(act({std::string("checkpoint; ") + gate}));
  ASSERT_TRUE(appears("started"));
  EXPECT_THAT(ok({"gc", "--keep-last", "0"}).err,
              HasSubstr("actions/1 stays: it is still running"));
  EXPECT_FALSE(holds(weights));
  write("go");
  EXPECT_EQ(running->wait().status, 0);
  ok({"verify"});
}

TEST_F(Cleanup, SparesWhatARunningTaskHasStoredButNotReported) {
  ok(keeping(weights));
  ok({"rm", "exec/1"});
  // This process stands for a coordinator, and its task.
  const StoreFolder store(path("store"));
  flowrun::use_store(store);
  RunRecord run{.flow = "exec", .owner = Owner::this_process()};
  Catalog catalog(store.catalog());
  catalog.create_run(run, {.plan = catalog.inputs_of(1).plan});
  const BlobStore blobs(path("store/blobs"));
  for (const std::string& bytes : {weights, noise(1000, 1)}) {
    BlobWriter writer(blobs, store.scratch());
    writer.write(bytes);
    writer.commit();
  }
  const TemporaryFolder scratch(store.scratch());

  EXPECT_GT(json({"gc"})["blobs"]["count"], 0);
  EXPECT_TRUE(holds(weights));
  EXPECT_TRUE(holds(noise(1000, 1)));
  EXPECT_TRUE(fs::exists(scratch.path()));
}

TEST_F(Cleanup, HoldsARemovedRunWhileItsResumeHasYetToReachItsResults) {
  write("go");
  ok(act({std::string("echo said; ") + gate}, {"--join", "echo joined"}));
  fs::remove(path("go"));
  fs::remove(path("started"));
  // With another version the first task runs again, but gives the same result.
  const auto resumed = start({"resume", "--with", "act.version=2"});
  ASSERT_TRUE(appears("started"));
  ok({"rm", "actions/1"});
  EXPECT_THAT(ok({"gc"}).err, HasSubstr("What actions/1 held stays until actions/2 ends"));
  write("go");
  ASSERT_EQ(resumed->wait().status, 0);
  EXPECT_THAT(ran(), ElementsAre("act.0"));
  EXPECT_EQ(json({"gc"})["logs"]["count"], 1);
  EXPECT_EQ(ok({"logs", "actions/2/join"}).out, "joined\n");
}

TEST_F(Cleanup, HoldsRemovedRunsWhileACommandWithNoRunIsAtWork) {
  ok(keeping(weights));
  flowrun::use_store(StoreFolder(path("store")));
  ok({"rm", "exec/1"});
  EXPECT_THAT(ok({"gc"}).err, HasSubstr("until another flowrun command ends"));
  EXPECT_TRUE(holds(weights));
}

TEST_F(Cleanup, RemovesTheScratchOfADeadCoordinatorAndNothingOfTheUsers) {
  const auto doomed =
      start({"exec", "--", "sh", "-c", std::string("echo x >$FLOWRUN_SCRATCH/x; ") + gate});
  ASSERT_TRUE(appears("started"));
  doomed->process().send_signal(SIGKILL);
  doomed->wait();
  const Words mine{"scratch/notes", "blobs/ab/notes", "programs/notes", "logs/notes/1.1.log"};
  for (const std::string& name : mine) write("store/" + name);
  // The task outlives its coordinator for a moment, and a folder that it touches is too new to go.
  EXPECT_TRUE(eventually([&] {
    ok({"gc", "--keep-last", "0"});
    return std::distance(fs::directory_iterator(path("store/scratch")), {}) <= 1;
  }));
  for (const std::string& name : mine) EXPECT_TRUE(fs::remove(path("store/" + name))) << name;
  EXPECT_TRUE(fs::is_empty(path("store/scratch")));
}

TEST_F(Cleanup, DoesNotFailOnScratchThatAnotherProcessIsRemoving) {
  ok({"exec", "--", "true"});
  const fs::path folder = "store/scratch/.tmp-0";
  for (int file = 0; file < 3000; ++file) write(folder / std::to_string(file));
  age(folder, 1);
  const std::vector<fs::path> files(fs::directory_iterator(path(folder)), {});

  const auto collection = start({"gc"});
  while (fs::exists(files.front()) && !collection->process().wait_for({}))
    std::this_thread::yield();
  for (const fs::path& file : std::views::reverse(files)) fs::remove(file);
  const Finished finished = collection->wait();
  EXPECT_EQ(finished.status, 0) << finished.err;
}

TEST_F(Cleanup, KeepsRunsAndMachinesWhoseJobsMayBeAdopted) {
  expect(1, act({"throw"}));
  change_catalog("UPDATE attempts SET host = 'busy', job = 'j', finished = NULL");
  for (const char* name : {"busy", "idle", "new"})
    write(fs::path("store/machines") / name / "machine.json");
  age("store/machines/busy", 3);
  age("store/machines/idle", 3);
  EXPECT_THAT(ok({"gc", "--keep-last", "0"}).err, HasSubstr("may still adopt"));
  EXPECT_TRUE(fs::exists(path("store/machines/busy")));
  EXPECT_FALSE(fs::exists(path("store/machines/idle")));

  refused({"rm", "actions/1"}, "cancel it or add --force");
  ok({"rm", "actions/1", "--force"});
  ok({"gc"});
  EXPECT_THAT(files_under(path("store/machines")),
              ElementsAre(path("store/machines/new/machine.json")));
}

TEST_F(Cleanup, DuSaysWhatEachRunHoldsAlone) {
  EXPECT_EQ(json({"du"})["bytes"], 0);
  ok({"gc"});
  EXPECT_FALSE(fs::exists(path("store")));
  ok(keeping(weights));
  ok(keeping(weights));
  ok(keeping(noise(200'000, 1)));
  const Json space = json({"du"});
  EXPECT_EQ(space["runs"][0]["run"], "exec/3");
  EXPECT_GT(space["runs"][0]["bytes_alone"], 200'000);
  EXPECT_GT(space["runs"][1]["bytes"], weights.size());
  EXPECT_EQ(space["runs"][1]["bytes_alone"], 0);
  EXPECT_EQ(space["flows"][0]["bytes_alone"], space["parts"][0]["bytes"]);
  EXPECT_THAT(ok({"du", "--limit", "1"}).out, HasSubstr("and 2 more"));

  ok({"rm", "exec/3"});
  EXPECT_EQ(json({"du"})["bytes_unneeded"], space["runs"][0]["bytes_alone"]);
  EXPECT_EQ(json({"gc"})["blobs"]["bytes"], space["runs"][0]["bytes_alone"]);
}

}  // namespace
}  // namespace flowrun::testing
