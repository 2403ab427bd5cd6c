#include <flowrun/support/text.hpp>

#include "common/cli.hpp"
#include "common/readers.hpp"

namespace flowrun::testing {
namespace {

using ::testing::Contains;

class Completion : public Cli {
 public:
  Words offered(Words words) const {
    words.insert(words.begin(), {"completion", "--words"});
    Words lines = split(ok(words).out, '\n');
    std::erase(lines, "");
    return lines;
  }
};

TEST_F(Completion, NeedsNoStoreAndMakesNone) {
  EXPECT_THAT(offered({"di"}), ElementsAre("diamond", "diff"));
  EXPECT_THAT(offered({"show", ""}), IsEmpty());
  EXPECT_THAT(offered({"runs", "--status", "c"}), ElementsAre("cancelled", "crashed"));
  EXPECT_THAT(offered({"parameters", "--no-"}), ElementsAre("--no-shuffle", "--no-spot"));
  EXPECT_THAT(offered({"run", "parameters", "--optimizer", ""}),
              ElementsAre("adam", "rmsprop", "sgd"));
  EXPECT_THAT(offered({"exec", "--", "ls", "--t"}), IsEmpty());
  EXPECT_THAT(offered({"graph", "fanout", "--format", ""}), ElementsAre("dot", "mermaid"));
  EXPECT_THAT(offered({"env", ""}), ElementsAre("create", "list", "rm"));
  EXPECT_THAT(offered({"fanout", "--re"}), ElementsAre("--region", "--require-gpu"));
  EXPECT_FALSE(fs::exists(path("store")));
}

TEST_F(Completion, EveryCommandOffersItsOptions) {
  const std::string help = ok({"--help"}).out;
  std::size_t commands = 0;
  for (const std::string& line : split(help.substr(help.find("Running:")), '\n')) {
    if (!line.starts_with("  ")) continue;
    const std::string name = split(trim(line), ' ')[0];
    EXPECT_THAT(offered({name, "--"}), Contains("--help")) << name;
    ++commands;
  }
  EXPECT_GT(commands, 20);
}

TEST_F(Completion, AddressesGoAsFarAsTheCommandTakes) {
  ok({"fanout", "--width", "2", "--tag", "best"});
  EXPECT_THAT(offered({"diff", "fanout/1", "fanout/"}),
              ElementsAre("fanout/1", "fanout/@best", "fanout/latest", "fanout/latest-successful"));
  EXPECT_THAT(offered({"logs", "fanout/1/sq"}),
              ElementsAre("fanout/1/square.0", "fanout/1/square.1"));
  EXPECT_THAT(offered({"get", "latest/parameters/"}), ElementsAre("latest/parameters/width"));
  EXPECT_THAT(offered({"inputs", "--numbers", "fanout/1/st"}), ElementsAre("fanout/1/start/"));
  EXPECT_THAT(offered({"resume", "fanout", "--from", "j"}), ElementsAre("join"));
  EXPECT_THAT(offered({"rm", "fanout/1", "fanout/@"}), ElementsAre("fanout/@best"));
  EXPECT_THAT(offered({"cancel", "fanout/1/"}), IsEmpty());
  EXPECT_THAT(offered({"show", "fanout/9/"}), IsEmpty());
}

TEST_F(Completion, StartsNoProgramOfTheUsers) {
  fs::copy_file(built_program("fanout"), path("mine"));
  EXPECT_THAT(offered({"./mine", "--wid"}), IsEmpty());
  ok({"./mine"});
  EXPECT_THAT(offered({"./mine", "--wid"}), ElementsAre("--width"));
}

class RealShell : public Cli, public ::testing::WithParamInterface<std::string> {};
INSTANTIATE_TEST_SUITE_P(Completion, RealShell, ::testing::Values("bash", "zsh"));

TEST_P(RealShell, CompletesWhenTabIsPressed) {
  REQUIRE_READERS();
  if (!find_program(GetParam()) && !nonempty_variable("CI")) GTEST_SKIP() << "no " << GetParam();
  ok({"subflows", "--tag", "a b $(touch oops)"});
  write("some_flow.cpp");
  const std::vector<std::pair<std::string, std::string>> typed{
      {"tensorb", "tensorboard"},
      {"fanout --wid", "fanout|--width"},
      {"get sub\t1\tcomp\ti", "get|subflows/1/compare/improved"},
      {"logs subflows/1/baseline:sc", "logs|subflows/1/baseline:score"},
      {"runs --tag a\\ ", "runs|--tag|a b $(touch oops)"},
      {"tag subflows/@", "tag|subflows/@a b $(touch oops)"},
      {"some_f", "some_flow.cpp"}};

  Command shell = command({CHECKOUT "/tests/cli/press_tab.py", GetParam()});
  shell.arguments[0] = *variable("FLOWRUN_READERS") + "/bin/python";
  shell.environment["PATH"] = built_program("").native() + ":" + variable("PATH").value();
  shell.environment["HOME"] = work.path();
  std::string expected;
  for (const auto& [keys, words] : typed) {
    shell.arguments.push_back(keys);
    expected += words + "\n";
  }
  const Finished finished = Started(shell).wait();
  EXPECT_EQ(finished.out, expected) << finished.err;
  EXPECT_FALSE(fs::exists(path("oops")));
}

}  // namespace
}  // namespace flowrun::testing
