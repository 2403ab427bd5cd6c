// `--at`: the store and the coordinator are on the executor's host.

#include <csignal>

#include <fmt/format.h>

#include <flowrun/support/loopback.hpp>
#include <flowrun/support/text.hpp>

#include "common/readers.hpp"
#include "remote/remote.hpp"

namespace flowrun::testing {
namespace {

class At : public Remote {
 protected:
  At() { fs::create_directory(path("project")); }

  void use_login(const std::string& more_keys = "") {
    REQUIRE_SERVER(use_lab());
    use_cluster("host = 'gpu1'\n" + more_keys);
  }

  std::unique_ptr<Started> start_at(Words arguments, const std::string& folder = "project") const {
    arguments.insert(arguments.begin(), {"--at", slurm ? "cluster" : "lab"});
    Command there = command(arguments);
    there.folder = path(folder);
    return std::make_unique<Started>(there);
  }
  Finished at(const Words& arguments, int status = 0) const {
    Finished finished = start_at(arguments)->wait();
    EXPECT_EQ(finished.status, status) << ::testing::PrintToString(arguments) << finished.err;
    return finished;
  }
  std::string newest_status() const {
    return Json::parse(at({"runs", "--json"}).out).at(0)["status"];
  }
};

TEST_F(At, GcRemovesTheFoldersOfRemovedRuns) {
  REQUIRE_SERVER(use_lab("hosts = ['gpu1']"));
  for (const char* name : {"first", "second"}) at({"exec", "--", "touch", name});
  const fs::path launches = site("gpu1") / "launches";
  const auto folders = [&] {
    return std::ranges::count_if(entries_of(launches), std::not_fn(&fs::path::has_extension));
  };
  at({"gc", "--keep-last", "1"});
  EXPECT_EQ(folders(), 2);
  for (const fs::path& launch : entries_of(launches))
    fs::last_write_time(launch, fs::last_write_time(launch) - std::chrono::days(2));
  at({"gc"});
  EXPECT_EQ(folders(), 1);
  at({"resume"});
}

TEST_F(At, ASweepFinishesWithTheLaptopGoneAndIsReadFromAnywhere) {
  REQUIRE_SERVER(use_login());
  write("project/score.sh", here(gate) + "; echo $1 >$FLOWRUN_OUTPUT/x; echo $1");
  const auto run = start_at({"sweep", "-p", "x=int(1,12)", "--sampler", "grid", "--maximize", "--",
                             "sh", "score.sh", "{x}"});
  ASSERT_TRUE(appears("started")) << run->err();
  ssh->stop();
  EXPECT_THAT(run->wait().err,
              HasSubstr("the connection is lost, but a run that has started goes on at cluster"));
  write("go");
  environment["FLOWRUN_STORE"] = site("gpu1") / "store";
  ASSERT_TRUE(eventually([&] { return json({"runs"})[0]["status"] == "succeeded"; }));
  environment["FLOWRUN_STORE"] = std::nullopt;

  ssh->start();
  fs::remove(path("project/score.sh"));
  EXPECT_EQ(at({"get", "sweep/1/best/score"}).out, "12.0\n");
  EXPECT_EQ(at({"logs", "-f", "sweep/1/trial.0"}).out, "1\n");
  at({"get", "sweep/1/best/files", "-o", "best"});
  EXPECT_EQ(read("project/best/x"), "12\n");
  write("project/best/x", "mine");
  EXPECT_THAT(at({"get", "sweep/1/best/files", "-o", "best"}, 2).err, HasSubstr("is in the way"));
  EXPECT_EQ(read("project/best/x"), "mine");
  EXPECT_THAT(at({"show", "sweep/7"}, 2).err, HasSubstr("sweep"));
  EXPECT_FALSE(fs::exists(path("project/.flowrun")));
}

TEST_F(At, AFlowIsCancelledAndResumedAndKeepsItsSecretOutOfFiles) {
  REQUIRE_SERVER(use_lab("hosts = ['gpu1']"));
  environment["PASSWORD"] = "hunter2-very-secret";
  const std::string action =
      "save when stopped; " + here("echo ${#PASSWORD} >length; mv length started");
  EXPECT_EQ(at(act({action}, {"--with", "act.secret=PASSWORD", "--detach"})).out, "actions/1\n");
  ASSERT_TRUE(appears("started"));
  EXPECT_EQ(read("started"), "19\n");
  EXPECT_THAT(at({"resume"}, 2).err, HasSubstr("flowrun --at lab cancel actions/1"));
  at({"cancel", "actions/1"});
  at({"resume"});
  EXPECT_EQ(at({"get", "actions/2/act.0/result"}).out, "\"restored\"\n");
  EXPECT_EQ(run_and_capture({.arguments = {"grep", "-rl", "hunter2", work.path()}}).output, "");
}

TEST_F(At, CtrlCOnlyStopsWatchingAndAnExitStatusComesBack) {
  REQUIRE_SERVER(use_lab("hosts = ['gpu1']"));
  const auto run = start_at({"exec", "--", "sh", "-c", here(gate)});
  ASSERT_TRUE(appears("started")) << run->err();
  run->process().send_signal(SIGINT);
  EXPECT_EQ(run->wait().status, 130);
  write("go");
  EXPECT_TRUE(eventually([&] { return newest_status() == "succeeded"; }));
  EXPECT_EQ(at({"exec", "--", "sh", "-c", "printf 'a\\0b'; exit 7"}, 7).out,
            std::string("a\0b", 3));
}

TEST_F(At, ResumeSendsTheCodeAsItIsNowAndAnotherRunKeepsItsOwn) {
  REQUIRE_SERVER(use_lab("hosts = ['gpu1']"));
  write("project/main.sh", "cat *.txt; exit 1");
  write("project/old.txt", "old\n");
  EXPECT_EQ(at({"exec", "--", "sh", "main.sh"}, 1).out, "old\n");
  EXPECT_EQ(at({"exec", "--name", "other", "--", "sh", "main.sh"}, 1).out, "old\n");
  fs::remove(path("project/old.txt"));
  write("project/new.txt", "new\n");
  write("project/main.sh", "cat *.txt");
  EXPECT_EQ(start_at({"resume", "exec/1"}, ".")->wait().out, "new\n");

  fs::remove_all(path("project"));
  const Finished elsewhere = start_at({"resume", "other/1"}, ".")->wait();
  EXPECT_EQ(elsewhere.out, "old\n");
  EXPECT_THAT(elsewhere.err, HasSubstr("its code is used as it was last sent"));
}

TEST_F(At, AnOutputOfOlderCodeDoesNotReachAResumedCommand) {
  REQUIRE_SERVER(use_lab("hosts = ['gpu1']"));
  for (const char* executor : {"lab", "local"}) {
    write("project/main.sh", "test -e model || echo old >model; cat model");
    at({"exec", "--on", executor, "-o", "model", "--", "sh", "main.sh"});
    write("project/main.sh", "test -e model || echo new >model; cat model");
    EXPECT_EQ(at({"resume"}).out, "new\n");
  }
}

TEST_F(At, APythonFlowRunsInACopyOfTheEnvironmentAndFollowsEdits) {
  REQUIRE_READERS();
  if (!fs::exists(built_program("flowrun-binding.so"))) GTEST_SKIP() << "this build has no binding";
  environment["PATH"] = *variable("FLOWRUN_READERS") + "/bin:" + variable("PATH").value();
  write("profile", read("profile") + "export PATH=" + shell_quoted(*environment["PATH"]) + "\n");
  environment["FLOWRUN_PYTHON"] = *variable("FLOWRUN_READERS") + "/plain/bin/python";
  REQUIRE_SERVER(use_login());
  write("project/helper.py", "FACTOR = 2");
  write("project/flow.py", R"(import flowrun, helper
@flowrun.step
def read(file): return len(open(file).read())
@flowrun.step
def scale(size): return size * helper.FACTOR
@flowrun.flow
def sizes(file: flowrun.File): scale(read(file))
)");
  write("project/.flowrunignore", "*.csv");
  write("project/data.csv", "12345");
  at({"flow.py", "--file", "data.csv"});
  write("project/helper.py", "FACTOR = 3");
  EXPECT_THAT(at({"resume"}).err, HasSubstr("1 ran, 1 reused"));
  EXPECT_EQ(at({"get", "sizes/2/scale/result"}).out, "15\n");
  EXPECT_THAT(slurm->jobs("%j"), HasSubstr("flowrun-read"));
}

TEST_F(At, ACoordinatorThatIsAJobOutlivesItsTimeLimitAndRunsNothingTwice) {
  REQUIRE_SERVER(use_login("coordinator_job = ['--comment=mine']"));
  const auto run = start_at(act({here(std::string("echo >>starts; ") + gate)}));
  ASSERT_TRUE(appears("started")) << run->err();
  EXPECT_EQ(slurm->jobs("%j %k"), "flowrun mine\nflowrun-act (null)\n");
  slurm->run("scancel --batch --signal=USR1 1");
  ASSERT_TRUE(eventually([&] { return slurm->jobs("%T") == "PENDING\nRUNNING\n"; })) << run->err();
  slurm->run("sleep 2; scontrol update JobId=1 StartTime=now");
  EXPECT_TRUE(eventually([&] { return occurrences(run->err(), "adopting the jobs") > 0; }))
      << run->err();
  write("go");
  EXPECT_EQ(run->wait().status, 0) << run->err();
  EXPECT_EQ(read("starts"), "\n");
}

TEST_F(At, ThePageIsServedThroughATunnel) {
  REQUIRE_SERVER(use_lab("hosts = ['gpu1']"));
  at({"exec", "--", "true"});
  at({"report"});
  EXPECT_THAT(read("project/exec-1.html"), HasSubstr("exec/1"));

  const auto page = start_at({"ui"});
  ASSERT_TRUE(eventually([&] { return page->out().ends_with('\n'); })) << page->err();
  const std::string link(trim(page->out()));
  const Descriptor tunnel = connect_to_loopback(std::stoi(link.substr(link.rfind(':') + 1)));
  write_all(tunnel.get(),
            "GET /api/runs" + link.substr(link.find('?')) + " HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n",
            "the tunnel");
  std::array<char, 12> answer{};
  read_some(tunnel.get(), answer, "the tunnel");
  EXPECT_THAT(std::string(answer.data(), answer.size()), ::testing::EndsWith(" 200"));

  page->process().send_signal(SIGINT);
  EXPECT_EQ(page->wait().status, 130);
  const Words servers{"pgrep", "-f", site("gpu1").native() + "/installations"};
  EXPECT_TRUE(eventually([&] { return run_and_capture({.arguments = servers}).output.empty(); }));
}

TEST_F(At, NamesWhatCannotWork) {
  configure("[executors.lab]\ntype = 'ssh'\nhosts = ['h']");
  refused({"--at", "lba", "runs"}, "did you mean lab");
  refused({"--at", "aws", "runs"}, "aws has no host that could keep a store");
  refused({"--at", "lab"}, "--at takes an executor and a command");
  refused({"exec", "--at", "lab", "--", "true"}, "--at goes before");
  refused({"fanout", "--at=lab"}, "--at goes before");
  refused({"--at", "lab", "debug"}, "debug works only on this machine");
}

}  // namespace
}  // namespace flowrun::testing
