#include "common/cli.hpp"

namespace flowrun::testing {
namespace {

using ::testing::ContainsRegex;
using Inspecting = Cli;

TEST_F(Inspecting, RunsAreListedNewestFirst) {
  EXPECT_THAT(ok({"runs"}).err, HasSubstr("There are no runs"));
  EXPECT_FALSE(fs::exists(path("store")));
  ok({"fanout", "--tag", "first try"});
  ok({"diamond"});
  ok({"fanout"});
  EXPECT_THAT(ok({"runs"}).out, ContainsRegex("fanout/2 .*diamond/1 .*fanout/1 .*first try"));
  EXPECT_EQ(json({"runs", "fanout"}).size(), 2);
  EXPECT_EQ(json({"runs", "--limit", "1"}).size(), 1);
}

TEST_F(Inspecting, ShowGivesThePromisedFields) {
  ok({"fanout", "--width", "1"});
  const Json run = json({"show", "fanout/1"});
  EXPECT_EQ(run["run"], "fanout/1");
  EXPECT_EQ(run["status"], "succeeded");
  EXPECT_EQ(run["parameters"], R"({"width": 1})"_json);
  const Json promised = R"({"task": "square.0", "step": "square", "status": "succeeded",
      "reused": false, "attempts": 1, "executor": "local", "devices": []})"_json;
  for (const auto& [field, value] : promised.items()) EXPECT_EQ(run["tasks"][1][field], value);
}

TEST_F(Inspecting, AForeachIsATableOfItemsAndResults) {
  ok({"survivors"});
  const std::string table = ok({"show", "survivors/1/train"}).out;
  EXPECT_THAT(table, ContainsRegex("train/model +evaluate/score\n"));
  EXPECT_THAT(table, ContainsRegex("\n1 +2 +.failed, caught. +.skipped.\n"));
  EXPECT_THAT(table, ContainsRegex("\n2 +0.25 +0.25 +0.75\n"));
}

TEST_F(Inspecting, NeedsNoExecutable) {
  fs::copy_file(built_program("diamond"), path("mine"));
  ok({"./mine"});
  fs::remove(path("mine"));
  fs::remove_all(path("store/programs"));
  EXPECT_THAT(ok({"show", "diamond/1/d"}).out, ContainsRegex("total +i32 +21"));
  EXPECT_EQ(get("diamond/1/d/total"), 21);
  EXPECT_EQ(ok({"logs", "diamond/1"}).out, "[end] Done\n");
  EXPECT_THAT(ok({"graph", "diamond/1"}).out, HasSubstr("1 succeeded"));
}

TEST_F(Inspecting, GetWritesFilesAndText) {
  ok({"switching"});
  ok({"get", "switching/1/classify/size", "-o", "size.json"});
  EXPECT_EQ(read("size.json"), "\"small\"\n");
  EXPECT_THAT(ok({"get", "switching/1/classify/size", "--format", "text"}).out,
              ::testing::StartsWith("small"));
  refused({"get", "switching/1/classify/size", "--format", "npy"}, "npy");
}

TEST_F(Inspecting, AWrongAddressSaysWhatThereIs) {
  refused({"show"}, "there are no runs");
  ok({"fanout"});
  refused({"show", "fanou/1"}, "did you mean fanout?");
  refused({"show", "fanout/2"}, "the latest is fanout/1");
  refused({"show", "fanout/1/jion"}, "did you mean join?");
  refused({"get", "fanout/1/join/totl"}, "did you mean total?");
  refused({"get", "fanout/1/square/square"}, "square.0, square.1");
  refused({"show", "fanout//join"}, "is not an address");
}

TEST_F(Inspecting, TheNearestStoreIsFoundFromBelow) {
  environment["FLOWRUN_STORE"] = std::nullopt;
  fs::create_directories(path(".flowrun"));
  ok({"fanout"});
  fs::create_directories(path("a/b"));
  Command below = command({"get", "fanout/1/join/total"});
  below.folder = path("a/b");
  EXPECT_EQ(Started(below).wait().out, "14\n");
}

TEST_F(Inspecting, GraphsAreDrawnInDotAndMermaid) {
  EXPECT_THAT(ok({"graph", "diamond"}).out, HasSubstr(R"(n1 -> n3 [label="left"];)"));
  EXPECT_THAT(ok({"graph", "fanout", "--format", "mermaid"}).out,
              HasSubstr(R"(subgraph s1 ["foreach numbers"])"));
  refused({"graph", "fanout", "--format", "mermad"}, "did you mean mermaid?");
}

}  // namespace
}  // namespace flowrun::testing
