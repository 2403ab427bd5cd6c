#include <limits>

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <flowrun/artifacts/values.hpp>
#include <flowrun/formats/tensorboard.hpp>

#include "common/readers.hpp"
#include "common/temporary_store.hpp"
#include "common/throws.hpp"

namespace flowrun {
namespace {

struct TensorBoard : ::testing::Test {
  TemporaryFolder folder;
  const fs::path run = folder.path() / "logs/train.0";
  ModelGraph graph{
      {{.name = "input", .operation = "Input", .shape = {-1, 3, 32, 32}},
       {.name = "net/conv", .operation = "Conv2d", .inputs = {"input"}, .description = "3 to 6"},
       {.name = "sum", .operation = "Add", .inputs = {"input", "net/conv"}}}};

  std::string loaded() const { return testing::run_python(FORMATS_TESTS "/events.py", {run}); }
};

TEST_F(TensorBoard, LoadsScalarsAndTheGraphFromAnOpenFile) {
  REQUIRE_READERS();
  EventFile events(run);
  events.add_graph(graph, 100);
  events.add_scalar("train/loss", 2.25, 0, 100.5);
  events.add_scalar("train/loss", std::numeric_limits<double>::quiet_NaN(), 5'000'000'000, 101);
  events.add_scalar("größe\xFF", -0.5, -1, 102);
  events.flush();
  EXPECT_EQ(loaded(),
            "train/loss 0 2.25 100.5\n"
            "train/loss 5000000000 nan 101.0\n"
            "größe\uFFFD -1 -0.5 102.0\n"
            "input Input [] [[-1, 3, 32, 32]] b''\n"
            "net/conv Conv2d ['input'] [] b'3 to 6'\n"
            "sum Add ['input', 'net/conv'] [] b''\n");
}

TEST_F(TensorBoard, LoadsSuccessiveFilesInOrder) {
  REQUIRE_READERS();
  std::string expected;
  for (int file = 0; file < 3; ++file) {
    EventFile events(run);
    for (int step = 2000 * file; step < 2000 * (file + 1); ++step) {
      events.add_scalar("loss", step, step, 1);
      expected += fmt::format("loss {0} {0}.0 1.0\n", step);
    }
  }
  EXPECT_TRUE(loaded() == expected);
}

TEST_F(TensorBoard, ABrokenGraphIsRefused) {
  EventFile events(run);
  graph.nodes[1].name = "conv";
  EXPECT_ERROR(events.add_graph(graph, 0), "the input 'net/conv' of 'sum' is no node");
  graph.nodes[1].name = "input";
  EXPECT_ERROR(events.add_graph(graph, 0), "are named 'input'");
}

TEST_F(TensorBoard, AGraphIsAnArtifact) {
  testing::TemporaryStore temporary;
  ArtifactStore& store = temporary.store;
  const Artifact artifact = save_artifact(store, graph);
  EXPECT_EQ(store.envelope(artifact).type, "model-graph");
  EXPECT_EQ(store.envelope(artifact).preview, "a graph of 3 nodes");
  EXPECT_EQ(load_artifact<ModelGraph>(store, artifact), graph);
}

}  // namespace
}  // namespace flowrun
