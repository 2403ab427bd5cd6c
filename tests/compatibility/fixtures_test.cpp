// What each release stored can still be inspected, imported and resumed.

#include "compatibility/fixtures.hpp"

namespace flowrun::testing {
namespace {

class OldStore : public Fixture {
 public:
  /// Each check has a command's `arguments`, and what its output `contains`, or values `at` JSON
  /// pointers into it. So later releases are free to print more.
  void run_checks(const std::string& part) const {
    ASSERT_THAT(expected.at(part), Not(IsEmpty()));
    for (const Json& check : expected.at(part)) {
      SCOPED_TRACE(check["arguments"].dump());
      const std::string out = ok(check["arguments"]).out;
      for (const std::string& text : check.value("contains", Words()))
        EXPECT_THAT(out, HasSubstr(text));
      const Json values = check.value("at", Json::object());
      for (const auto& [pointer, value] : values.items())
        EXPECT_EQ(Json::parse(out).at(Json::json_pointer(pointer)), value) << pointer;
    }
  }

  void expect_failed_run_to_resume() const {
    ok({"resume", "keepsake/1", "--reuse", "all"});
    EXPECT_EQ(ran(), expected.at("run again").get<Words>());
    run_checks("resumed");
    ok({"verify"});
  }

  const Json expected = Json::parse(read_file(folder / "expected.json"));
};

TEST_P(OldStore, IsSoundAndShowsWhatItHeld) {
  ok({"verify"});
  run_checks("stored");
  run_checks("other runs");
}

TEST_P(OldStore, LosesNothingToGc) {
  ok({"gc"});
  ok({"verify"});
  run_checks("stored");
}

TEST_P(OldStore, ResumesFromItsResultsAndItsCheckpoint) { expect_failed_run_to_resume(); }

TEST_P(OldStore, GivesNoResultOfUnknownCodeUnasked) {
  if (!json({"show", "keepsake/1/start"})["fingerprint"].is_null())
    GTEST_SKIP() << "this release recorded which code its tasks ran";
  const std::string said = expect(1, {"resume", "keepsake/1"}).err;  // Its training fails at first.
  EXPECT_THAT(said, HasSubstr("--reuse all"));
  for (const Json& is_reused : tasks_by("reused")) EXPECT_EQ(is_reused, false);
}

TEST_P(OldStore, OpensWhereItCannotBeWritten) {
  // Its folder is mounted read-only, since permissions would not bind root.
  Command show = command({"get", "keepsake/2/end/summary"});
  const Words read_only{
      "unshare", "--map-root-user",
      "--mount", "sh",
      "-ec",     R"(mount --bind store store; mount -o remount,bind,ro store; exec "$@")",
      "sh"};
  Words trial = read_only;
  trial.emplace_back("true");
  if (!find_program("unshare") ||
      !run_and_capture({.arguments = trial, .folder = work.path()}).status.ok())
    GTEST_SKIP() << "this machine cannot mount a folder read-only";
  show.arguments.insert(show.arguments.begin(), read_only.begin(), read_only.end());
  const Finished frozen = Started(show).wait();
  EXPECT_EQ(frozen.out, ok({"get", "keepsake/2/end/summary"}).out) << frozen.err;
}

TEST_P(OldStore, ResumesACommandWithoutRunningIt) {
  ok({"resume", "exec", "--reuse", "all"});
  EXPECT_THAT(ran(), IsEmpty());
}

TEST_P(OldStore, HasAnArchiveThatImportsAndResumes) {
  fs::remove_all(path("store"));
  ok({"import", folder / "run.tar.zst"});
  run_checks("stored");
  expect_failed_run_to_resume();
}

// Digests go into keys, and keys into seeds.
TEST_P(OldStore, HoldsTheVeryArtifactsThatANewRunMakes) {
  ok({"get", "keepsake/2/parameters/input", "-o", "input.txt"});
  const Json old = json({"show", "keepsake/2"});
  ok({"run", "./flow", "--input", "input.txt", "--seed", old["seed"].dump(), "--with",
      "train.retries=1", "--with", "train.backoff=0"});
  const Json made = tasks_by("artifacts");
  ASSERT_EQ(made.size(), old["tasks"].size());
  for (const Json& task : old["tasks"]) {
    for (const auto& [name, artifact] : task["artifacts"].items())
      EXPECT_EQ(made.at(task["task"].get<std::string>()).at(name), artifact)
          << task["task"] << name;
  }
}

INSTANTIATE_TEST_SUITE_P(Compatibility, OldStore, ::testing::ValuesIn(releases()),
                         Fixture::name_of_test);

}  // namespace
}  // namespace flowrun::testing
