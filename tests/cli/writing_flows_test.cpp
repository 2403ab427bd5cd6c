#include "common/cli.hpp"

namespace flowrun::testing {
namespace {

class WritingFlows : public Cli {
 public:
  WritingFlows() { environment["XDG_CACHE_HOME"] = path("cache"); }

  void write_flow(const std::string& file, const std::string& above,
                  const std::string& wiring) const {
    write(file, "#include <flowrun/flow.hpp>\n" + above + "\nvoid wire(flowrun::Flow& flow) {\n" +
                    wiring +
                    "\n}\nint main(int argc, char** argv) { "
                    "return flowrun::main(argc, argv, \"mine\", wire); }\n");
  }

  void expect_one_plain_error(const std::string& wiring, const std::string& words) const {
    write_flow("mine.cpp", "int twice(int number) { return 2 * number; }", wiring);
    const std::string message = expect(2, {"check", "mine.cpp"}).err;
    EXPECT_THAT(message, HasSubstr("static assertion failed: flowrun: " + words));
    EXPECT_THAT(message, HasSubstr("mine.cpp:4"));
    EXPECT_EQ(occurrences(message, "error:"), 1) << message;
    EXPECT_LT(occurrences(message, "\n"), 25) << message;
  }
};

TEST_F(WritingFlows, TheStarterRuns) {
  ok({"new", "my flows/first"});
  refused({"new", "my flows/first"}, "exists already");
  EXPECT_EQ(ok({"my flows/first.cpp", "--numbers", "3,4"}).out, "The squares add up to 25\n");
  const fs::path executable = path("store/programs") / json({"show"})["code"].get<std::string>();
  EXPECT_THAT(run_and_capture({.arguments = {"ldd", executable}}).output, Not(HasSubstr("torch")));
}

TEST_F(WritingFlows, AFileIsRebuiltOnlyWhenItOrAHeaderChanges) {
  write("my steps.hpp", "inline int answer() { throw 1; }");
  write_flow("mine.cpp", R"(#include "my steps.hpp")", R"(flow.step("a", answer)().as("n");)");
  EXPECT_THAT(expect(1, {"mine.cpp"}).err, HasSubstr("compiling mine.cpp"));
  EXPECT_THAT(expect(1, {"mine.cpp"}).err, Not(HasSubstr("compiling")));
  write("my steps.hpp", "inline int answer() { return 42; }");
  EXPECT_THAT(ok({"resume"}).err, HasSubstr("compiling mine.cpp"));
  EXPECT_EQ(get("mine/3/a/n"), 42);
}

TEST_F(WritingFlows, AFileThatUsesLibtorchIsLinkedWithIt) {
  if (!fs::exists(built_program("wide_net"))) GTEST_SKIP() << "this build has no libtorch";
  write_flow("mine.cpp", "#include <flowrun/steps/tensor.hpp>\n#include <ATen/ops/arange.h>",
             R"(auto tensor = flow.step("make", [] { return at::arange(5); })().as("tensor");
                const auto sum = [](const at::Tensor& t) { return t.sum().item<int>(); };
                flow.step("sum", sum)(tensor).as("total");)");
  ok({"mine.cpp"});
  EXPECT_EQ(get("mine/1/sum/total"), 10);
}

TEST_F(WritingFlows, AMistypedArgumentIsExplained) {
  expect_one_plain_error(R"(flow.step("a", twice)(flow.param("name", "text"));)",
                         "an argument is not of the type");
}

TEST_F(WritingFlows, AMissingArgumentIsExplained) {
  expect_one_plain_error(R"(flow.step("a", twice)();)", "the step's function takes another number");
}

TEST_F(WritingFlows, ACapturingLambdaIsExplained) {
  expect_one_plain_error(R"(int n = 1; flow.step("a", [&] { return n; })().as("n");)",
                         "a step cannot capture");
}

TEST_F(WritingFlows, AResultThatCannotBeStoredIsExplained) {
  expect_one_plain_error(R"(struct Raw { int n; }; flow.step("a", [] { return Raw{1}; })();)",
                         "a step takes or returns a type that cannot be stored");
}

TEST_F(WritingFlows, AnObjectiveWithoutAScoreIsExplained) {
  expect_one_plain_error(R"(auto study = flow.study("a", [](flowrun::Trial&) {});)",
                         "an objective takes a Trial& first, and returns its score");
}

TEST_F(WritingFlows, CheckReportsEveryWiringErrorWithItsLine) {
  environment["PROBE"] = "miswired";
  const std::string report = expect(2, {"check", built_program("probe")}).err;
  for (const std::string mistake :
       {"the parameter 'seed' needs another name", "step 'twin' uses a value from inside",
        "step 'twin' uses a Value that was never assigned", "there is already a step 'twin'",
        "step 'twin': retries cannot be negative"}) {
    EXPECT_THAT(report, ::testing::ContainsRegex("probe.cpp:[0-9]+: " + mistake));
  }
  refused({built_program("probe")}, "5 wiring errors");
}

TEST_F(WritingFlows, AFlowsExecutableRunsByItself) {
  Command direct = command({});
  direct.arguments = {built_program("diamond"), "--number", "4"};
  EXPECT_EQ(Started(direct).wait().status, 0);
  EXPECT_EQ(get("diamond/1/d/total"), 4);
}

TEST_F(WritingFlows, AProgramThatIsNoFlowIsNotStarted) {
  write("script", "#!/bin/sh\ntouch started\n");
  fs::permissions(path("script"), fs::perms::owner_all);
  refused({"./script"}, "flowrun exec");
  EXPECT_FALSE(fs::exists(path("started")));
}

}  // namespace
}  // namespace flowrun::testing
