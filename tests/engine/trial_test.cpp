#include <flowrun/trial.hpp>

#include "common/temporary_store.hpp"
#include "common/throws.hpp"

namespace flowrun {
namespace {

/// Is given the top of every domain.
class GreedyTrial final : public Trial {
 public:
  explicit GreedyTrial(ArtifactStore& artifacts) : Trial({}, artifacts) {}

  bool should_prune() override { return false; }
  void keep_artifact(const std::string& /*name*/, const Artifact& /*artifact*/) override {}

  std::vector<Domain> asked;

 private:
  Scalar ask(const std::string& /*name*/, const Domain& domain) override {
    return asked.emplace_back(domain).value_at(1);
  }
  void report_metric(const std::string& /*name*/, double /*value*/,
                     std::optional<std::int64_t> /*step*/) override {}
  void report_progress(std::uint64_t /*done*/, std::uint64_t /*total*/,
                       std::string_view /*unit*/) override {}
  void report_notice(const std::string& /*text*/) override {}
  void commit_checkpoint(const Artifact& /*artifact*/) override {}
};

TEST(Trials, EachKindOfHyperparameterComesInItsOwnType) {
  testing::TemporaryStore temporary;
  GreedyTrial trial(temporary.store);
  EXPECT_EQ(trial.real("real", 0, 1, 0.25), 1);
  EXPECT_EQ(trial.integer("integer", 1, 7, 3), 7);
  EXPECT_EQ(trial.log_integer("width", 1, 512), 512);
  EXPECT_TRUE(trial.asked.back().log);
  EXPECT_EQ(trial.choice("text", {"a", "b"}), "b");
  EXPECT_EQ(trial.choice("listed", {16, 32}), 32);
  EXPECT_EQ(trial.choice("built", std::vector{0.5F, 0.25F}), 0.25F);
  EXPECT_EQ(trial.choice("flag", {false, true}), true);
}

TEST(Trials, ANameIsAskedForOnceAndKeepsItsRange) {
  testing::TemporaryStore temporary;
  GreedyTrial trial(temporary.store);
  EXPECT_EQ(trial.choice("size", {16, 32}), trial.choice("size", std::vector{16, 32}));
  EXPECT_EQ(trial.asked.size(), 1);
  EXPECT_ERROR(trial.integer("size", 16, 32), "another range");
}

}  // namespace
}  // namespace flowrun
