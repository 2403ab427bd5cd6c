#include "common/cli.hpp"

namespace flowrun::testing {
namespace {

class Resources : public Cli {
 public:
  /// Runs flowrun from a script, in which "$@" stands for it.
  Finished under(const std::string& script, const Words& arguments) const {
    Command wrapped = command(arguments);
    wrapped.arguments.insert(wrapped.arguments.begin(), {"sh", "-c", script, "sh"});
    return Started(wrapped).wait();
  }

  /// Tasks that fail if two of them overlap.
  static Words loners() {
    const std::string script = "mkdir busy && sleep 0.1 && rmdir busy";
    return {script, script, script, script};
  }
};

TEST_F(Resources, ImpossibleRequestsAreRefusedBeforeTheRun) {
  refused(act({"true"}, {"--with", "join.cpus=9999"}), "step 'join' asks for 9999 cpus");
  refused(act({"true"}, {"--with", "act.memory=900TiB"}), "step 'act' asks for 900.0 TiB");
  refused(act({"true"}, {"--on", "cluster"}), "executor");
  EXPECT_THAT(json({"runs"}), IsEmpty());
}

TEST_F(Resources, TheAffinityMaskLimitsTheCores) {
  const std::string script = "exec taskset -c " + std::to_string(::sched_getcpu()) + R"( "$@")";
  EXPECT_THAT(under(script, act({"true"}, {"--with", "cpus=2"})).err,
              HasSubstr("asks for 2 cpus, but this machine gives flowrun 1"));
}

TEST_F(Resources, TasksOverlapOnlyIfNothingForbidsIt) {
  ok(act({gate, "touch go"}, {"--max-workers", "2"}));
  ok(act(loners(), {"--max-workers", "1"}));
  ok(act(loners(), {"--max-workers", "4", "--with", "act.max_parallel=1"}));
  ok(act(loners(), {"--max-workers", "4", "--with", "act.cpus=all"}));
}

TEST_F(Resources, ATaskRunsOneThreadUnlessItAsksForMore) {
  environment["OMP_NUM_THREADS"] = "64";
  EXPECT_EQ(ok(act({"echo $OMP_NUM_THREADS $MKL_NUM_THREADS"})).out, "[act.0] 1 1\n");
}

TEST_F(Resources, AVariableReachesOnlyItsStep) {
  EXPECT_EQ(
      ok(act({"echo $COLOUR"}, {"--with", "act.env.COLOUR=a=b", "--join", "echo $COLOUR."})).out,
      "[act.0] a=b\n.\n");
}

TEST_F(Resources, AFlowWhoseMainStartsAThreadStillWorks) {
  environment["PROBE"] = "threaded";
  ok({built_program("probe")});
}

TEST_F(Resources, AWideForeachNeedsFewOpenFilesAndKeepsItsOrder) {
  Words actions(20'000, "device");
  actions[12'345] = "true";
  write("actions.json", Json(actions).dump());
  const Finished finished =
      under(R"(ulimit -n 256; exec "$@")",
            {built_program("probe"), "--actions", "@actions.json", "--max-workers", "1000"});
  ASSERT_EQ(finished.status, 0) << finished.err;
  std::ranges::replace(actions, std::string("device"), std::string("cpu"));
  EXPECT_TRUE(get("actions/1/join/results") == Json(actions));
}

TEST_F(Resources, EachTaskOfAForeachReadsOnlyItsOwnItem) {
  environment["PROBE"] = "large_items";
  ok({built_program("probe")});
  const Json tasks = json({"show", "large_items/1/read"});
  EXPECT_EQ(tasks.size(), 64);
  for (const Json& task : tasks) EXPECT_LT(task["peak_memory"], 128 << 20);
}

}  // namespace
}  // namespace flowrun::testing
