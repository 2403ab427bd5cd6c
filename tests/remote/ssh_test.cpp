#include <csignal>

#include "remote/remote.hpp"
#include "storage/storage.hpp"

namespace flowrun::testing {
namespace {

using Ssh = Remote;

TEST_F(Ssh, APoolUsesEveryHostAndLeasesItsGpus) {
  REQUIRE_SERVER(use_lab());
  configure("[[routes]]\ngpu = true\nexecutor = 'lab'");
  const std::string hold =
      here(R"(d=$TEST_HOST.$CUDA_VISIBLE_DEVICES; mkdir $d && touch $TEST_HOST &&
      until test -e gpu1 -a -e gpu2; do sleep 0.01; done && sleep 0.3 && rmdir $d)");
  const Words arguments = act(Words(6, hold), {"--with", "act.gpus=1"});
  const auto other = start(arguments);
  ok(arguments);
  EXPECT_EQ(other->wait().status, 0) << other->err();
  EXPECT_EQ(tasks_by("executor")["join"], "local");
}

TEST_F(Ssh, AHostWithNothingGetsWhatItNeeds) {
  REQUIRE_SERVER(use_lab("hosts = ['gpu1']"));
  fs::remove_all(site("gpu1"));
  EXPECT_THAT(ok({"fanout", "--on", "lab"}).err, HasSubstr("installing flowrun on gpu1"));
  EXPECT_EQ(get("fanout/1/join/total"), 14);
  EXPECT_EQ(fs::status(site("gpu1")).permissions(), fs::perms::owner_all);
  EXPECT_THAT(ok({"fanout", "--on", "lab"}).err, Not(HasSubstr("installing")));
}

TEST_F(Ssh, ReplacedCheckpointsAreFreedOnBothSides) {
  REQUIRE_SERVER(use_lab("hosts = ['gpu1']"));
  const auto running = start(act({"checkpoints; " + here(gate) + "; false"}, {"--on", "lab"}));
  ASSERT_TRUE(appears("started"));
  EXPECT_TRUE(eventually([&] {
    return large_files_under(site("gpu1") / "blobs") == 1 &&
           large_files_under(path("store/blobs")) == 1;
  }));
  EXPECT_THAT(ok({"gc"}).err, HasSubstr("Nothing is removed from gpu1"));
  write("go");
  EXPECT_EQ(running->wait().status, 1);
  ok({"verify"});
}

TEST_F(Ssh, GcFreesWhatNoRunNeedsOnAHostButSparesAJobsWork) {
  REQUIRE_SERVER(use_lab("hosts = ['gpu1']"));
  const auto held = [&] { return large_files_under(site("gpu1") / "blobs"); };
  const auto doomed = start(act({"checkpoint; " + here(gate) + "; false"}, {"--on", "lab"}));
  ASSERT_TRUE(appears("started"));
  doomed->process().send_signal(SIGKILL);
  doomed->wait();

  environment["FLOWRUN_STORE"] = path("second");
  expect(1, act({"checkpoints; throw"}, {"--on", "lab"}));
  EXPECT_TRUE(
      eventually([&] { return ok({"gc"}).err.find("may be running") != std::string::npos; }));
  write("go");
  EXPECT_TRUE(eventually([&] { return ok({"gc"}).err.empty(); }));
  const std::size_t before = held();
  ok({"gc", "--keep-last", "0", "--dry-run"});
  EXPECT_EQ(held(), before);
  ok({"gc", "--keep-last", "0"});
  EXPECT_EQ(held(), 1);

  environment["FLOWRUN_STORE"] = path("store");
  ok({"gc"});
  EXPECT_EQ(held(), 1);
  ok({"rm", "actions/1", "--force"});
  ok({"gc"});
  EXPECT_THAT(files_under(site("gpu1") / "blobs"), IsEmpty());
  EXPECT_THAT(files_under(site("gpu1") / "jobs"), IsEmpty());
  const fs::path notes = site("gpu1") / "scratch/notes.txt";
  write(notes);
  ok({"gc", "--on", "lab"});
  EXPECT_TRUE(fs::exists(notes));
  write(site("gpu1") / "blobs/stores/another");
  EXPECT_THAT(ok({"gc", "--on", "lab"}).err, HasSubstr("a store keeps its blobs"));
  refused({"gc", "--on", "aws"}, "of type ssh or slurm");
}

TEST_F(Ssh, ABlobTravelsToAHostOnce) {
  REQUIRE_SERVER(use_lab("hosts = ['gpu1']"));
  write("input.txt", std::string(5'000'000, 'x'));
  ok({"files", "--input", "input.txt", "--on", "split=lab"});
  // Another copy would show, because it would mend this one.
  for (const auto& entry : fs::recursive_directory_iterator(site("gpu1") / "blobs")) {
    if (entry.is_regular_file() && entry.file_size() == 5'000'000) write_file(entry, "changed");
  }
  expect(1, {"files", "--input", "input.txt", "--on", "split=lab"});
  EXPECT_THAT(tasks_by("error")["split"].get<std::string>(), HasSubstr("is damaged"));
}

TEST_F(Ssh, ADroppedConnectionLosesNoTaskAndNoOutput) {
  REQUIRE_SERVER(use_lab("hosts = ['gpu1']"));
  const auto run = start(act(
      {here(std::string("echo before; ") + gate + "; echo during; touch done")}, {"--on", "lab"}));
  ASSERT_TRUE(eventually([&] { return run->out() == "[act.0] before\n"; })) << run->err();
  ssh->stop();
  write("go");
  ASSERT_TRUE(appears("done"));
  ASSERT_TRUE(eventually([&] { return occurrences(run->err(), "cannot reach gpu1") > 0; }));
  ssh->start();
  const Finished finished = run->wait();
  EXPECT_EQ(finished.status, 0) << finished.err;
  EXPECT_EQ(finished.out, "[act.0] before\n[act.0] during\n");
}

TEST_F(Ssh, AJobOnAHostThatStaysAwayIsAdoptedWhenItIsBack) {
  REQUIRE_SERVER(use_lab("hosts = ['gpu1']\npatience = '1s'"));
  const auto run = start(act({here(std::string("echo x >>starts; ") + gate)}, {"--on", "act=lab"}));
  ASSERT_TRUE(appears("started"));
  ssh->stop();
  EXPECT_THAT(run->wait().err, HasSubstr("act.0 is out of reach on gpu1"));
  expect(1, {"resume"});
  ssh->start();
  write("go");
  ok({"resume"});
  EXPECT_EQ(read("starts"), "x\n");
}

TEST_F(Ssh, AJobThatIsKilledIsRetriedFromItsCheckpoint) {
  REQUIRE_SERVER(use_lab());
  // The script's ancestors are the worker, its forker, their supervisor, the fork server and the
  // job.
  const std::string kill_job =
      R"(p=$$; for up in 1 2 3 4 5; do p=$(cut -d' ' -f4 /proc/$p/stat); done
                                  grep -q flowrun-agent /proc/$p/exe && kill -9 $p; sleep 600)";
  const Finished finished =
      ok(act({"checkpoint; " + kill_job}, {"--on", "act=lab", "--with", "retries=1"}));
  EXPECT_THAT(finished.err, HasSubstr("act.0 was killed on its host"));
  EXPECT_EQ(get("actions/1/act.0/result"), "restored 1048576");
}

TEST_F(Ssh, APoolGetsByWithoutAHostThatIsDownAndTheDoctorNamesIt) {
  REQUIRE_SERVER(use_lab("hosts = ['down', 'gpu1']"));
  ok({"fanout", "--on", "lab"});
  const std::string report = expect(1, {"doctor"}).out;
  EXPECT_THAT(report, ::testing::ContainsRegex("PROBLEM lab .down.: .*Connection refused"));
  EXPECT_THAT(report, ::testing::ContainsRegex("ok +lab .gpu1.: .*2 GPUs"));
}

TEST_F(Ssh, WithNoHostInReachEvenAStudyStopsAtOnce) {
  REQUIRE_SERVER(use_lab("hosts = ['down']"));
  EXPECT_THAT(expect(1, {"tuning", "--on", "lab"}).err, HasSubstr("Connection refused"));
  EXPECT_EQ(json({"trials"}).size(), 1);
}

TEST_F(Ssh, AHostWithoutAGpuTakesAGpuStepOnlyIfAllowed) {
  REQUIRE_SERVER(use_lab());
  write("profile", read("profile") + "export FLOWRUN_GPUS=\n");
  const Words arguments = act({"device"}, {"--with", "act.gpus=1", "--gpu-on", "lab"});
  EXPECT_THAT(expect(1, arguments).err, HasSubstr("asks for 1 GPU, but this machine has 0"));
  configure("allow_cpu = true");
  EXPECT_THAT(ok(arguments).err, HasSubstr("no GPU found on"));
}

}  // namespace
}  // namespace flowrun::testing
