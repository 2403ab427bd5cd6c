#include <flowrun/support/text.hpp>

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
    EXPECT_THAT(message, ::testing::ContainsRegex("error: [^\n]*" + words));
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
  const fs::path headers = *fs::directory_iterator(path("cache/flowrun/headers"));
  EXPECT_TRUE(fs::exists(headers / "opening.hpp.gch"));
  EXPECT_EQ(get("mine/3/a/n"), 42);
}

TEST_F(WritingFlows, AFlowMayNameSourcesOptionsAndLibraries) {
  const auto make_library = [&](const std::string& value) {
    write("my libs/far.cpp", "int far() { return " + value + "; }");
    const std::string compiler =
        split(read_file(built_program("../share/flowrun/compiler")), '\n')[0];
    ASSERT_TRUE(
        run_and_capture({.arguments = {compiler, "-c", "far.cpp"}, .folder = path("my libs")})
            .status.ok());
  };
  make_library("100");
  write("flow/inner/base.hpp", "#pragma once\nconstexpr int base = BASE;");
  write("flow/sum.cpp", "#include <base.hpp>\nint far();\nint sum() { return base + far(); }");
  write_flow("flow/mine.cpp",
             "// flowrun-build: sum.cpp -Iinner -DBASE=1\n// flowrun-build: \"../my "
             "libs/far.o\"\nint sum();",
             R"(flow.step("a", sum)().as("n");)");
  ok({"flow/mine.cpp"});
  EXPECT_EQ(get("latest/a/n"), 101);

  make_library("200");
  EXPECT_THAT(ok({"resume"}).err, Not(HasSubstr("compiling")));
  EXPECT_EQ(get("latest/a/n"), 201);
  // It is in a precompiled header.
  write("flow/inner/base.hpp", "#pragma once\nconstexpr int base = BASE + 10;");
  EXPECT_THAT(ok({"resume"}).err, ::testing::AllOf(HasSubstr("compiling sum.cpp"),
                                                   Not(HasSubstr("compiling mine.cpp"))));
  EXPECT_EQ(get("latest/a/n"), 211);
  EXPECT_THAT(ok({"diff", "mine/1", "mine/3"}).out, HasSubstr("+constexpr int base = BASE + 10;"));
  ok({"get", "latest/code", "-o", "kept"});
  EXPECT_EQ(read("kept/inner/base.hpp"), read("flow/inner/base.hpp"));
  EXPECT_THAT(entries_of(path("kept")), ::testing::SizeIs(3)) << "no header of a library";

  write("flow/sum.cpp", "#include <vector>\n#include <missing.hpp>");
  refused({"resume"}, "sum.cpp:2");
  fs::remove(path("flow/sum.cpp"));
  refused({"resume"}, "names sum.cpp for its build");
}

TEST_F(WritingFlows, AMacroBeforeAHeaderStillCounts) {
  write("inner/level.hpp", "#pragma once\n#ifdef HIGH\nconstexpr int level = 2;\n#endif");
  write("settings.hpp", "#ifndef HIGH\n#define HIGH\n#endif");
  write_flow("mine.cpp",
             "#include \"settings.hpp\"\n#include <level.hpp>\n// flowrun-build: -Iinner",
             R"(flow.step("a", [] { return level; })().as("n");)");
  ok({"mine.cpp"});
  EXPECT_EQ(get("latest/a/n"), 2);
}

TEST_F(WritingFlows, AnExceptionOrACrashShowsTheUsersLines) {
  write_flow("mine.cpp", R"(int pick(const std::vector<int>& list) { return list.at(3); }
      int throws() { try { std::stoi("x"); } catch (...) {}
                     return pick({1}) + 1; }
      [[gnu::no_sanitize("undefined")]] int crashes() { int* volatile nowhere = nullptr; return *nowhere; })",
             R"(flow.step("a", throws)(); flow.step("b", crashes)();)");
  expect(1, {"mine.cpp", "--keep-going"});
  EXPECT_THAT(ok({"logs", "latest/a"}).out,
              ::testing::ContainsRegex(
                  "Thrown at\n[^\n]*mine.cpp:2 in pick[^\n]*\n[^\n]*mine.cpp:4 in throws"));
  // A sanitizer has a report of its own.
  if (read_file(built_program("../share/flowrun/compiler")).find("-fsanitize") != std::string::npos)
    return;
  EXPECT_THAT(ok({"logs", "latest/b"}).out,
              ::testing::ContainsRegex("Crashed at\n[^\n]*mine.cpp:5 in crashes"));
  EXPECT_THAT(ok({"show"}).out, HasSubstr("SIGSEGV"));
}

TEST_F(WritingFlows, AFileThatUsesLibtorchIsLinkedWithIt) {
  if (!fs::exists(built_program("wide_net"))) GTEST_SKIP() << "this build has no libtorch";
  write_flow("mine.cpp", "#include <flowrun/steps/tensor.hpp>\n#include <ATen/ops/arange.h>",
             R"(auto tensor = flow.step("make", [] { return at::arange(5); })().as("tensor");
                const auto sum = [](const at::Tensor& t) { return t.sum().item<int>(); };
                flow.step("sum", sum)(tensor).as("total");
                flow.step("bad", [](const at::Tensor& t) { return t.view({2, 2}); })(tensor);)");
  const std::string output = expect(1, {"mine.cpp", "--keep-going"}).err;
  EXPECT_EQ(get("mine/1/sum/total"), 10);
  EXPECT_THAT(output, ::testing::AllOf(HasSubstr("is invalid for input of size 5"),
                                       Not(HasSubstr("frame #")), Not(HasSubstr("in main"))));
}

TEST_F(WritingFlows, AMistypedArgumentIsExplained) {
  expect_one_plain_error(R"(flow.step("a", twice)(flow.param("name", "text"));)",
                         "TheStepTakes<int>::ButIsGiven<std::[^\n]*string");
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
  refused({"./script"}, "is not a flow");
  refused({"./script"}, "flowrun exec");
  EXPECT_FALSE(fs::exists(path("started")));
}

}  // namespace
}  // namespace flowrun::testing
