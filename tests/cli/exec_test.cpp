#include <csignal>

#include "common/cli.hpp"

namespace flowrun::testing {
namespace {

using Exec = Cli;

TEST_F(Exec, PassesInputOutputAndStatusThrough) {
  write("input", "no newline");
  const Descriptor input = open_file(path("input"), O_RDONLY);
  Command exec = command({"exec", "--", "sh", "-c", "cat; echo warning >&2; exit 7"});
  exec.descriptors[STDIN_FILENO] = input.get();
  const Finished finished = Started(exec).wait();
  EXPECT_EQ(finished.status, 7);
  EXPECT_EQ(finished.out, "no newline");
  EXPECT_THAT(finished.err, ::testing::StartsWith("warning\n"));
  EXPECT_EQ(json({"runs", "exec"})[0]["status"], "failed");
  EXPECT_THAT(ok({"logs", "exec/1"}).out, HasSubstr("no newline"));
}

TEST_F(Exec, LeavesArgumentsAlone) {
  EXPECT_EQ(ok({"exec", "--", "printf", "%s|", "", "a, b", "$HOME", "--help", "'", "@x"}).out,
            "|a, b|$HOME|--help|'|@x|");
}

TEST_F(Exec, ExitsAsAShellOrTimeoutWould) {
  expect(124, {"exec", "--timeout", "100ms", "--", "sleep", "600"});
  expect(128 + SIGUSR1, {"exec", "--", "sh", "-c", "kill -USR1 $$"});
}

TEST_F(Exec, EndsWithItsReader) {
  Pipe pipe = make_pipe();
  pipe.read_end.close();
  Command exec = command({"exec", "--", "sh", "-c", "while echo more; do sleep 0.01; done"});
  exec.descriptors[STDOUT_FILENO] = pipe.write_end.get();
  EXPECT_EQ(Started(exec).wait().status, 128 + SIGPIPE);
}

TEST_F(Exec, RetriesAndCanBeResumed) {
  const std::string script = "echo x >>tries; test $(wc -l <tries) = 3";
  expect(1, {"exec", "--retries", "1", "--with", "backoff=0", "--", "sh", "-c", script});
  EXPECT_EQ(tasks_by("attempts")["command"], 2);
  ok({"resume"});
  EXPECT_THAT(ok({"resume"}).err, HasSubstr("its result was reused"));
}

TEST_F(Exec, KeepsOutputsEvenOfAFailure) {
  expect(1, {"exec", "--output", "out/model.bin", "--output", "plots/", "--", "sh", "-c",
             "mkdir out plots; echo weights >out/model.bin; echo curve >plots/loss; false"});
  EXPECT_EQ(ok({"get", "exec/1/command/model.bin"}).out, "weights\n");
  ok({"get", "exec/1/command/plots", "-o", "copy"});
  EXPECT_EQ(read("copy/loss"), "curve\n");
}

TEST_F(Exec, ACommandThatExitsWellOnSigtermHasNotSucceeded) {
  expect(124,
         {"exec", "--timeout", "1s", "--", "sh", "-c", "trap exit TERM; sleep 600 & wait; exit 0"});
}

TEST_F(Exec, KeepsOutputsWhenItRunsOutOfMemory) {
  expect(137, {"exec", "--memory", "50MiB", "-o", "model", "--", "sh", "-c",
               "echo weights >model; tail /dev/zero"});
  EXPECT_EQ(ok({"get", "exec/1/command/model"}).out, "weights\n");
}

TEST_F(Exec, SavesNoFileThatIsHalfWrittenButDoesSaveALog) {
  const auto run = start(
      {"exec", "-o", "log", "-o", "model", "--", "sh", "-c",
       std::string("exec >log; echo line; { printf half; sleep 7; printf ' whole'; } >model; ") +
           gate});
  Finished first;
  EXPECT_TRUE(
      eventually([&] { return (first = flowrun({"get", "exec/1/command/model"})).status == 0; }));
  EXPECT_EQ(first.out, "half whole");
  EXPECT_EQ(ok({"get", "exec/1/command/log"}).out, "line\n");
  write("go");
  EXPECT_EQ(run->wait().status, 0);
}

TEST_F(Exec, AFileThatAKillHasCutShortKeepsItsSavedVersion) {
  const auto run = start({"exec", "-o", "model", "--", "sh", "-c",
                          std::string("head -c 2000000 /dev/zero >model; ") + gate +
                              "; exec >model; echo half; touch torn; sleep 600"});
  ASSERT_TRUE(eventually([&] { return flowrun({"get", "exec/1/command/model"}).status == 0; }));
  write("go");
  ASSERT_TRUE(appears("torn"));
  run->process().send_signal(SIGINT);
  run->wait();
  EXPECT_EQ(ok({"get", "exec/1/command/model"}).out.size(), 2'000'000);
}

TEST_F(Exec, AResumeLeavesAloneWhatTheUserHasDoneToAnOutput) {
  expect(1, {"exec", "-o", "model", "--", "sh", "-c", "cat model || { echo bad >model; false; }"});
  write("model", "mended");
  EXPECT_EQ(ok({"resume"}).out, "mended");
}

TEST_F(Exec, AChangedInputRunsItAgain) {
  write("data/a", "one");
  ok({"exec", "--input", "data", "--", "sh", "-c", "cd data; cat $(ls)"});
  EXPECT_EQ(ok({"resume"}).out, "");
  write("data/b", "two");
  EXPECT_EQ(ok({"resume"}).out, "onetwo");
  refused({"exec", "--input", "dta", "--", "true"}, "no such file");
  refused({"exec", "--input", "..", "--", "true"}, "inside this folder");
}

TEST_F(Exec, FailsIfAnOutputIsMissing) {
  EXPECT_THAT(expect(1, {"exec", "--output", "model.bin", "--", "true"}).err,
              HasSubstr("did not write model.bin"));
}

TEST_F(Exec, TakesNoOldFileForAnOutput) {
  write("model.pt", "old");
  write("plots/loss", "old");
  EXPECT_THAT(expect(1, {"exec", "-o", "model.pt", "-o", "plots", "--", "true"}).err,
              HasSubstr("did not write model.pt plots"));
  EXPECT_THAT(tasks_by("artifacts")["command"], IsEmpty());
  ok({"exec", "-o", "model.pt", "-o", "plots", "--", "sh", "-c",
      "printf old | tee model.pt plots/loss"});
}

TEST_F(Exec, CountsAnOutputThatAnEarlierAttemptWrote) {
  ok({"exec", "-o", "model.pt", "--retries", "1", "--with", "backoff=0", "--", "sh", "-c",
      "test -e model.pt || { sleep 0.05; touch model.pt; false; }"});
}

TEST_F(Exec, KeepsTheUsersThreadCountUnlessItReservesCores) {
  environment["OMP_NUM_THREADS"] = "7";
  EXPECT_EQ(ok({"exec", "--", "printenv", "OMP_NUM_THREADS"}).out, "7\n");
  EXPECT_EQ(ok({"exec", "--cpus", "1", "--", "printenv", "OMP_NUM_THREADS"}).out, "1\n");
}

TEST_F(Exec, CountsMemoryThatItsProcessesShareOnce) {
  if (!find_program("python3")) GTEST_SKIP() << "python3 is not installed";
  write("share.py", R"(import mmap, os, time
pages = mmap.mmap(-1, 100 << 20)
pages[::4096] = bytes(len(pages) // 4096)
end = time.time() + 3
while time.time() < end:
    for child in range(8):
        if os.fork() == 0:
            os._exit(max(pages[::4096]))
    for child in range(8):
        os.wait()
)");
  ok({"exec", "--memory", "140MiB", "--", "python3", "share.py"});
}

TEST_F(Exec, SetsVariablesAndHidesSecrets) {
  environment["TOKEN"] = "s3cret-token";
  ok({"exec", "--var", "A=b", "--secret", "TOKEN", "--", "sh", "-c",
      "echo $A $TOKEN $FLOWRUN_RUN"});
  EXPECT_EQ(ok({"logs", "exec/1"}).out, "b *** exec/1\n");
}

TEST_F(Exec, RefusesBadUsage) {
  refused({"exec", "true"}, "after --");
  refused({"exec", "--", "no-such-program"}, "no-such-program");
  refused({"exec", "--timeout", "soon", "--", "true"}, "'soon' is not a duration");
  EXPECT_THAT(json({"runs"}), IsEmpty());
}

TEST_F(Exec, FollowsAWildcardInAFolderWithBracketsInItsName) {
  write("[1]/conf/a.yaml", "one");
  Command exec = command({"exec", "--", "sh", "-c", "cat conf/*.yaml"});
  exec.folder = path("[1]");
  EXPECT_EQ(Started(exec).wait().out, "one");
  write("[1]/conf/a.yaml", "two");
  EXPECT_EQ(ok({"resume"}).out, "two");
}

}  // namespace
}  // namespace flowrun::testing
