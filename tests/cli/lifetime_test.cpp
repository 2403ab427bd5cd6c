// How runs end from outside, and what they leave behind.

#include <csignal>

#include <flowrun/support/text.hpp>

#include "common/cli.hpp"

namespace flowrun::testing {
namespace {

class Lifetime : public Cli {
 public:
  /// Starts a grandchild in a session of its own, which ignores SIGTERM, and waits for `go`.
  static std::string stubborn() {
    return std::string(R"(test -e go || setsid sh -c 'trap "" TERM; echo $$ >id; mv id grandchild;
                          exec sleep 600' & )") +
           gate;
  }
  bool grandchild_lives() const { return ::kill(std::stoi(read("grandchild")), 0) == 0; }
  Json status() const { return json({"runs"})[0]["status"]; }

  void expect_resume_to_finish() const {
    write("go");
    ok({"resume"});
    EXPECT_THAT(ran(), ElementsAre("act.1", "join"));
  }
};

TEST_F(Lifetime, CtrlCStopsEveryTaskAndLeavesAResumableRun) {
  const auto run = start(act({"true", stubborn()}, {"--max-workers", "1", "--with", "grace=1s"}));
  ASSERT_TRUE(appears("grandchild"));
  run->process().send_signal(SIGINT);
  const Finished finished = run->wait();
  EXPECT_EQ(finished.status, 130);
  EXPECT_THAT(finished.err, HasSubstr("flowrun resume actions/1"));
  EXPECT_FALSE(grandchild_lives());
  EXPECT_EQ(status(), "cancelled");
  expect_resume_to_finish();
}

TEST_F(Lifetime, ASecondCtrlCDoesNotWaitAndStillKeepsOutputs) {
  const auto run = start(
      {"exec", "--grace", "1h", "-o", "model", "--", "sh", "-c",
       "trap 'echo half >model; touch told' TERM; touch started; while :; do sleep 0.01; done"});
  ASSERT_TRUE(appears("started"));
  run->process().send_signal(SIGINT);
  ASSERT_TRUE(appears("told"));
  run->process().send_signal(SIGINT);
  EXPECT_EQ(run->wait().status, 130);
  EXPECT_EQ(ok({"get", "exec/1/command/model"}).out, "half\n");
}

TEST_F(Lifetime, ACommandGoesOnWhenItsTerminalCloses) {
  Descriptor terminal(::posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
  ASSERT_EQ(::unlockpt(terminal.get()), 0);
  Command exec =
      command({"exec", "--", "sh", "-c", std::string(gate) + "; echo one; sleep 0.5; echo two"});
  // The first terminal that a session's leader opens becomes the session's own.
  exec.arguments.insert(exec.arguments.begin(),
                        {"sh", "-c", R"(exec "$@" <>"$0" >&0 2>&0)", ::ptsname(terminal.get())});
  exec.own_session = true;
  Process run(exec);
  ASSERT_TRUE(appears("started"));
  terminal.close();
  write("go");
  EXPECT_EQ(ok({"logs", "-f"}).out, "one\ntwo\n");
  EXPECT_TRUE(run.wait().ok());
}

TEST_F(Lifetime, ACommandGoesOnWhenALoginWithNoTerminalDrops) {
  const Descriptor output = make_pipe().write_end;
  const Descriptor errors = make_pipe().write_end;
  Command exec = command({"exec", "--", "sh", "-c", "echo one; sleep 0.5"});
  exec.descriptors = {{STDOUT_FILENO, output.get()}, {STDERR_FILENO, errors.get()}};
  EXPECT_EQ(Started(exec).wait().status, 0);
}

TEST_F(Lifetime, ATaskIsCommittedBeforeItsListIsSplit) {
  environment["PROBE"] = "long_list";
  const auto run = start({built_program("probe")});
  const auto blobs = [&] {
    std::error_code absent;
    return std::distance(fs::recursive_directory_iterator(path("store/blobs"), absent), {});
  };
  ASSERT_TRUE(eventually([&] { return blobs() > 50; })) << run->err();
  run->process().send_signal(SIGKILL);
  run->wait();
  EXPECT_EQ(tasks_by("status")["start"], "succeeded");
}

TEST_F(Lifetime, AKilledCoordinatorTakesItsTasksAlongAndShowsCrashed) {
  const auto run = start(act({"true", stubborn()}, {"--max-workers", "1"}));
  ASSERT_TRUE(appears("grandchild"));
  ASSERT_TRUE(eventually([&] { return tasks_by("status")["act.1"] == "running"; }));
  run->process().send_signal(SIGKILL);
  run->wait();
  EXPECT_TRUE(eventually([&] { return !grandchild_lives(); }));
  EXPECT_EQ(status(), "crashed");
  EXPECT_EQ(tasks_by("status")["act.1"], "crashed");
  expect_resume_to_finish();
}

TEST_F(Lifetime, ADetachedRunCanBeCancelled) {
  EXPECT_EQ(
      ok(act({"true", stubborn()}, {"--max-workers", "1", "--detach", "--with", "grace=1s"})).out,
      "actions/1\n");
  ASSERT_TRUE(appears("grandchild"));
  EXPECT_EQ(status(), "running");
  refused({"resume"}, "still running");
  ok({"cancel", "actions/1"});
  EXPECT_FALSE(grandchild_lives());
  EXPECT_EQ(status(), "cancelled");
  expect_resume_to_finish();
}

TEST_F(Lifetime, ADetachedRunRefusesBadInputInTheForeground) {
  refused({"fanout", "--width", "x", "--detach"}, "not a whole number");
}

TEST_F(Lifetime, NothingSurvivesATimeout) {
  expect(1, act({stubborn()}, {"--with", "act.timeout=2s", "--with", "grace=1s"}));
  EXPECT_FALSE(grandchild_lives());
}

TEST_F(Lifetime, NothingSurvivesATaskThatSucceeds) {
  const auto run = start(act({stubborn()}));
  ASSERT_TRUE(appears("grandchild"));
  write("go");
  EXPECT_EQ(run->wait().status, 0);
  EXPECT_FALSE(grandchild_lives());
}

TEST_F(Lifetime, AttemptsShareASupervisorButNoWorker) {
  const std::string note = "echo $PPID >>workers; cut -d' ' -f4 /proc/$PPID/stat >>supervisors";
  ok(act({note, note + " "}, {"--max-workers", "1"}));
  const Words workers = split(read("workers"), '\n');
  const Words supervisors = split(read("supervisors"), '\n');
  EXPECT_NE(workers.at(0), workers.at(1));
  EXPECT_EQ(supervisors.at(0), supervisors.at(1));
}

TEST_F(Lifetime, ASupervisorThatDiesWhileIdleIsReplaced) {
  const auto run = start(act({"test -e go || ! cut -d' ' -f4 /proc/$PPID/stat >supervisor"},
                             {"--with", "act.retries=1", "--with", "act.backoff=2s"}));
  ASSERT_TRUE(eventually([&] { return run->err().find("attempt 2 starts") != std::string::npos; }));
  write("go");
  ::kill(std::stoi(read("supervisor")), SIGKILL);
  EXPECT_EQ(run->wait().status, 0);
}

TEST_F(Lifetime, NothingSurvivesASupervisorOrAForkerThatIsKilled) {
  for (const std::string generations : {"1", "1 2"}) {
    fs::remove(path("grandchild"));
    const auto run =
        start(act({"p=$PPID; for up in " + generations +
                   "; do p=$(cut -d' ' -f4 /proc/$p/stat); done; echo $p >victim; " + stubborn()}));
    ASSERT_TRUE(appears("grandchild"));
    ::kill(std::stoi(read("victim")), SIGKILL);
    EXPECT_EQ(run->wait().status, 1);
    EXPECT_TRUE(eventually([&] { return !grandchild_lives(); }));
  }
}

TEST_F(Lifetime, CancelWakesASuspendedRun) {
  const auto run = start(act({gate}));
  ASSERT_TRUE(appears("started"));
  ASSERT_TRUE(eventually([&] { return tasks_by("status")["act.0"] == "running"; }));
  run->process().send_signal(SIGSTOP);
  EXPECT_THAT(ok({"cancel", "actions/1"}).err, HasSubstr("actions/1 cancelled"));
}

TEST_F(Lifetime, LogsFollowATaskToItsEnd) {
  ok(act({std::string("echo before; ") + gate + "; echo after"}, {"--detach"}));
  const auto logs = start({"logs", "-f", "actions/1/act.0"});
  EXPECT_TRUE(eventually([&] { return logs->out() == "before\n"; }));
  write("go");
  EXPECT_EQ(logs->wait().out, "before\nafter\n");
  ok({"logs", "-f", "actions/1"});
  EXPECT_EQ(status(), "succeeded");
}

TEST_F(Lifetime, ReplacingTheExecutableMidRunIsSafe) {
  fs::copy_file(built_program("probe"), path("mine"));
  Words arguments = act({gate}, {"--with", "join.env.FRESH=1"});
  arguments[0] = path("mine");
  const auto run = start(arguments);
  ASSERT_TRUE(appears("started"));
  write("mine", "half a build");
  write("go");
  EXPECT_EQ(run->wait().status, 0);
}

TEST_F(Lifetime, ManyRunsAtOnceEachGetTheirOwnNumberAndParameters) {
  std::vector<std::unique_ptr<Started>> runs(32);
  for (std::size_t i = 0; i < runs.size(); ++i)
    runs[i] = start({"diamond", "--number", std::to_string(i), "--json"});
  std::set<std::string> names;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    const Finished finished = runs[i]->wait();
    ASSERT_EQ(finished.status, 0) << finished.err;
    const std::string name = Json::parse(finished.out)["run"];
    EXPECT_EQ(get(name + "/d/total"), i);
    names.insert(name);
  }
  EXPECT_EQ(names.size(), 32);
  EXPECT_EQ(json({"runs"})[0]["run"], "diamond/32");
}

}  // namespace
}  // namespace flowrun::testing
