#include "core/dataflow.hpp"

#include <gmock/gmock.h>

#include "common/temporary_store.hpp"
#include "core/task_keys.hpp"
#include "flow/plan_builder.hpp"

namespace flowrun {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

int same(int number) { return number; }

/// Unfolds a flow without running it: the test answers for each task.
class Unfolding {
 public:
  explicit Unfolding(const std::function<void(Flow&)>& wire, std::uint64_t seed = 0)
      : plan_(wire_flow("test", wire).plan),
        dataflow_(plan_, store_.store, {}),
        keys_(plan_, seed) {}

  std::vector<std::string> newly_ready() {
    std::vector<std::string> names;
    while (const auto event = dataflow_.next()) {
      if (const auto* task = std::get_if<Dataflow::Appeared>(&*event))
        names_[task->task] = task->name;
      if (const auto* task = std::get_if<Dataflow::Ready>(&*event)) {
        names.push_back(names_[task->task]);
        ready_.emplace(names.back(), *task);
        keys[names.back()] = keys_.assign(*task).key;
      }
    }
    return names;
  }

  /// The task gives its first input back.
  std::vector<std::string> echo(const std::string& name) {
    dataflow_.succeed(ready_.at(name).task, {ready_.at(name).inputs[0]}, keys[name], {});
    return newly_ready();
  }

  template <class T>
  T input_of(const std::string& name) {
    return load_artifact<T>(store_.store, ready_.at(name).inputs[0]);
  }

  std::map<std::string, Digest> keys;

 private:
  testing::TemporaryStore store_;
  Plan plan_;
  Dataflow dataflow_;
  TaskKeys keys_;
  std::map<TaskId, std::string> names_;
  std::map<std::string, Dataflow::Ready> ready_;
};

auto train_and_test(const std::vector<int>& items, const StepOptions& options = {}) {
  return [=](Flow& flow) {
    const auto scores = flow.foreach(flow.constant(items), [&](Value<int> item) {
      return flow.step("test", same)(flow.step("train", same, options)(item));
    });
    flow.step("join", [](const std::vector<int>&) {})(scores);
  };
}

TEST(Dataflow, ABranchGoesOnAloneAndTheJoinGetsItemsInOrder) {
  Unfolding run(train_and_test({7, 8}));
  EXPECT_THAT(run.newly_ready(), ElementsAre("train.0", "train.1"));
  EXPECT_THAT(run.echo("train.1"), ElementsAre("test.1"));
  EXPECT_THAT(run.echo("test.1"), IsEmpty());
  run.echo("train.0");
  EXPECT_THAT(run.echo("test.0"), ElementsAre("join"));
  EXPECT_THAT(run.input_of<std::vector<int>>("join"), ElementsAre(7, 8));
}

TEST(Dataflow, AfterABlockMeansAfterAllOfIt) {
  Unfolding run([](Flow& flow) {
    const Done uploads = flow.foreach(flow.constant(std::vector{1, 2}),
                                      [&](Value<int> item) { flow.step("upload", same)(item); });
    flow.step("announce", [] {})().after(uploads);
  });
  EXPECT_THAT(run.newly_ready(), ElementsAre("upload.0", "upload.1"));
  EXPECT_THAT(run.echo("upload.0"), IsEmpty());
  EXPECT_THAT(run.echo("upload.1"), ElementsAre("announce"));
}

Digest key_of(const std::string& task, const std::function<void(Flow&)>& wire,
              std::uint64_t seed = 0) {
  Unfolding run(wire, seed);
  run.newly_ready();
  return run.keys.at(task);
}

TEST(TaskKeys, IgnorePositionAndResources) {
  const Digest key = key_of("train.0", train_and_test({7}));
  EXPECT_EQ(key_of("train.1", train_and_test({8, 7})), key);
  EXPECT_EQ(key_of("train.0", train_and_test({7}, {.cpus = 2, .gpus = 1, .retries = 3})), key);
}

TEST(TaskKeys, FollowInputsOccurrenceSeedVersionAndEnvironment) {
  const std::set<std::string> keys{
      key_of("train.0", train_and_test({7})).hex(),
      key_of("train.0", train_and_test({8})).hex(),
      key_of("train.1", train_and_test({7, 7})).hex(),
      key_of("train.0", train_and_test({7}), 1).hex(),
      key_of("train.0", train_and_test({7}, {.version = 2})).hex(),
      key_of("train.0", train_and_test({7}, {.environment = {{"A", "b"}}})).hex()};
  EXPECT_EQ(keys.size(), 6);
}

TEST(TaskKeys, AreThoseThatStoredRunsHave) {
  EXPECT_EQ(key_of("train.0", train_and_test({7})).hex(),
            "f763de7769f9c283b6b57a348405accb58a7cd6e0b9233ad7fe698975f5f0a56");
}

}  // namespace
}  // namespace flowrun
