// What every executor must do with a command's outputs.

#include <csignal>

#include "cloud/clouds.hpp"

namespace flowrun::testing {
namespace {

class CommandOutputs : public Clouds, public ::testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override { use(GetParam()); }

  static Words exec_there(const std::string& script, Words options = {}) {
    options.insert(options.begin(), {"exec", "--on", GetParam(), "--no-upload", "-o", "out"});
    options.insert(options.end(), {"--with", "backoff=0", "--", "sh", "-c", script});
    return options;
  }

  /// Counts its starts in `folder`, and fails unless this is the third.
  static std::string third_time_lucky(const std::string& folder) {
    return fmt::format("mkdir -p {0}; echo >>{0}/starts; test $(wc -l <{0}/starts) = 3", folder);
  }

  /// Its shell ends at once on SIGTERM, and the child takes its time, then exits with 0.
  std::string slow_to_save() const {
    return fmt::format(R"(mkdir -p out; test -e out/last-words && exit
      sh -c 'trap "sleep 5; echo saved >out/last-words; exit" TERM; ({}); sleep 600 & wait'; true)",
                       "touch " + path("started").native());
  }

  std::string kept(const std::string& folder, const std::string& file) const {
    const TemporaryFolder copy;
    flowrun({"get", folder, "-o", copy.path()});
    return try_read_file(copy.path() / file).value_or("");
  }
};

TEST_P(CommandOutputs, OfExecArePutBackForARetryAndAResume) {
  expect(1, exec_there(third_time_lucky("out"), {"--retries", "1"}));
  EXPECT_EQ(read("out/starts"), "\n\n");
  fs::remove_all(path("out"));
  ok({"resume"});
  EXPECT_EQ(read("out/starts"), "\n\n\n");
}

TEST_P(CommandOutputs, OfATrialArePutBack) {
  ok({"sweep", "-p", "x=int(1,2)", "--maximize", "--trials", "1", "--no-upload", "--on",
      "trial=" + GetParam(), "--retries", "2", "--with", "backoff=0", "--", "sh", "-c",
      third_time_lucky("\"$FLOWRUN_OUTPUT\"") + " && echo {x}"});
}

TEST_P(CommandOutputs, OfACommandStepArePutBack) {
  environment["PROBE"] = "command";
  ok({built_program("probe"), "--on", GetParam(), "--with", "env.PROBE=command", "--with",
      "retries=2", "--with", "backoff=0", "--script",
      R"(test -e "$2" || echo $FLOWRUN_ATTEMPT >"$2"; )" + third_time_lucky("\"$1\"")});
  EXPECT_EQ(get("command/1/work/count"), 1);
}

TEST_P(CommandOutputs, AreKeptWhenACommandThatIgnoresSigtermTimesOut) {
  expect(124,
         exec_there(
             "trap '' TERM; mkdir out; ln -s gone out/link; sleep 2; echo late >out/a; sleep 600",
             {"--timeout", "1s", "--grace", "3s"}));
  EXPECT_EQ(kept("exec/1/command/out", "a"), "late\n");
  EXPECT_EQ(fs::read_symlink(path("out/link")), "gone");
}

TEST_P(CommandOutputs, HaveTimeToBeWrittenAfterCtrlC) {
  const auto run = start(exec_there(slow_to_save()));
  ASSERT_TRUE(appears("started")) << run->err();
  run->process().send_signal(SIGINT);
  EXPECT_EQ(run->wait().status, 130);
  EXPECT_EQ(kept("exec/1/command/out", "last-words"), "saved\n");
  EXPECT_EQ(read("out/last-words"), "saved\n");
  ok({"resume"});
}

TEST_P(CommandOutputs, AreSavedWhileItRunsAndOutliveItsWorker) {
  const std::string script = "test -e out/epoch && exit; mkdir out; echo 7 >out/epoch; " +
                             here(std::string(gate) + "; kill -KILL $PPID");
  const auto run = start(exec_there(script));
  EXPECT_TRUE(eventually([&] { return kept("exec/1/command/out", "epoch") == "7\n"; }));
  write("go");
  EXPECT_EQ(run->wait().status, 128 + SIGKILL);
  EXPECT_EQ(kept("exec/1/command/out", "epoch"), "7\n");
}

INSTANTIATE_TEST_SUITE_P(, CommandOutputs,
                         ::testing::Values("local", "lab", "cluster", "kube", "batch", "aws"),
                         [](const auto& executor) { return executor.param; });

}  // namespace
}  // namespace flowrun::testing
