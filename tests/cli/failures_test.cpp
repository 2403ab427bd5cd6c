#include "common/cli.hpp"

namespace flowrun::testing {
namespace {

using Failures = Cli;

TEST_F(Failures, LeadWithTheStepItemCauseLogAndWayOn) {
  const std::string report = expect(1, act({"true", "echo last words; false"})).err;
  EXPECT_THAT(report, HasSubstr(R"(Step act failed on item "echo last words; false")"));
  EXPECT_THAT(report, HasSubstr("act.1 threw: the script exited with status 1\n  | last words\n"));
  EXPECT_THAT(report, HasSubstr("Resume it with: flowrun resume actions/1\n"));
  EXPECT_EQ(json({"runs"})[0]["status"], "failed");
}

TEST_F(Failures, NameAnExceptionASignalOrAnExitStatus) {
  expect(1, act({"throw", "crash", "exit"}, {"--keep-going"}));
  const Json errors = tasks_by("error");
  EXPECT_EQ(errors["act.0"], "threw: as ordered");
  EXPECT_THAT(errors["act.1"].get<std::string>(), HasSubstr("SIGSEGV"));
  EXPECT_EQ(errors["act.2"], "exited with status 3");
}

TEST_F(Failures, RunningSiblingsFinishAndAreKeptAndNoMoreStart) {
  const auto run = start(act({gate, "throw", "true"}, {"--max-workers", "2"}));
  ASSERT_TRUE(eventually([&] { return occurrences(run->err(), "act.1 threw") > 0; }));
  write("go");
  EXPECT_EQ(run->wait().status, 1);
  EXPECT_EQ(tasks_by("status"), R"({"act.0": "succeeded", "act.1": "failed", "act.2": "pending",
                                    "join": "pending"})"_json);
}

TEST_F(Failures, KeepGoingRunsAllThatDoesNotDependOnThem) {
  expect(1, act({"throw", "true"}, {"--max-workers", "1", "--keep-going"}));
  EXPECT_EQ(tasks_by("status"),
            R"({"act.0": "failed", "act.1": "succeeded", "join": "pending"})"_json);
}

TEST_F(Failures, EachAttemptHasItsOwnLog) {
  expect(1, act({"echo x >>tries; wc -l <tries; false"},
                {"--with", "act.retries=2", "--with", "backoff=1ms"}));
  EXPECT_EQ(ok({"logs", "actions/1/act.0", "--attempt", "2"}).out, "2\n");
  EXPECT_EQ(json({"logs", "actions/1/act.0"}).size(), 3);
}

TEST_F(Failures, ATimeoutStopsAStepThatIgnoresSignals) {
  expect(1, act({"hang"}, {"--with", "act.timeout=200ms", "--with", "grace=1s"}));
  EXPECT_EQ(tasks_by("error")["act.0"], "timed out after 200ms");
}

TEST_F(Failures, ARetryAfterRunningOutOfMemoryGetsMore) {
  ok(act({"hoard"}, {"--with", "act.memory=50MiB", "--with", "act.memory_growth=4", "--with",
                     "retries=1", "--with", "backoff=0"}));
  const Json history = json({"show", "actions/1/act.0"})["history"];
  EXPECT_EQ(history[0]["error"], "ran out of memory: it asked for 50.0 MiB");
  EXPECT_GT(history[1]["peak_memory"], 100 << 20);
}

TEST_F(Failures, ASwitchWithNoArmForItsValueFailsTheRun) {
  environment["PROBE"] = "unmatched";
  EXPECT_THAT(expect(1, {built_program("probe")}).err, HasSubstr(R"(has no arm for "blue")"));
  ok({"resume", "--colour", "red"});
}

TEST_F(Failures, SecretsReachOnlyTheirStepAndAreNeverStored) {
  const Words options{"--with", "act.secret=PASSWORD", "--join", R"(test -z "$PASSWORD")"};
  refused(act({"true"}, options), "the secret PASSWORD, but no such variable is set");

  environment["PASSWORD"] = "hunter2-very-secret";
  EXPECT_EQ(ok(act({"echo $PASSWORD ${#PASSWORD}"}, options)).out, "[act.0] *** 19\n");
  EXPECT_THAT(expect(1, act({"leak"}, options)).err, HasSubstr("the password is ***"));
  for (const auto& entry : fs::recursive_directory_iterator(path("store"))) {
    if (!entry.is_regular_file()) continue;
    EXPECT_EQ(occurrences(read_file(entry), "hunter2"), 0) << entry;
  }
}

}  // namespace
}  // namespace flowrun::testing
