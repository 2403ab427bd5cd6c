#include <array>
#include <limits>

#include <flowrun/report.hpp>

#include "steps/fixture.hpp"

namespace flowrun::steps {
namespace {

using Evaluating = StepsTest;

TEST_F(Evaluating, CountsEverySampleOnce) {
  // With no layers, the inputs are the logits: right for three of these five.
  const torch::Tensor logits = torch::tensor({{2., 0.}, {0., 1.}, {3., 0.}, {0., 1.}, {1., 0.}});
  const torch::Tensor labels = torch::tensor({0, 1, 1, 0, 0});
  const DataLoader loader{.dataset = {logits, labels}, .batch_size = 2, .shuffle = true};

  const Evaluation result = evaluate(task, Sequential(), loader);
  EXPECT_EQ(result.accuracy, 60);
  EXPECT_NEAR(result.loss, at::cross_entropy_loss(logits, labels).item<double>(), 1e-6);
  EXPECT_THAT(task.reported_progress, ElementsAre(2, 4, 5));
  EXPECT_TRUE(predict(task, Sequential(), loader).equal(logits));
}

TEST_F(Evaluating, UsesEvaluationModeAndDisturbsNothing) {
  Sequential model = stateful_model();
  const Sequential before = copy_of(model);
  const DataLoader loader{.dataset = coloured_images(10), .batch_size = 3};
  at::manual_seed(3);
  const torch::Tensor next_random = torch::rand({1});

  at::manual_seed(3);
  const torch::Tensor logits = predict(task, model, loader);
  EXPECT_TRUE(torch::rand({1}).equal(next_random));
  EXPECT_TRUE(model.is_training());
  EXPECT_EQ(distance(model, before), 0);

  model.eval();
  EXPECT_TRUE(logits.allclose(model.forward(loader.batch(torch::arange(10)).inputs), 0, 1e-5));
}

TEST_F(Evaluating, ReportsEachClassUnlessTheModelDiverged) {
  const torch::Tensor logits =
      torch::tensor({{2., 0., 0.}, {0., 1., 0.}, {0., 1., 0.}, {0., 0., 1.}});
  const torch::Tensor labels = torch::tensor({0, 1, 0, 0});
  const DataLoader loader{.dataset = {logits, labels}, .batch_size = 3, .shuffle = true};

  const DataLoader diverged{.dataset = {logits / 0, labels}};
  EXPECT_TRUE(std::isnan(evaluate_by_class(task, Sequential(), diverged, {}).accuracy));
  EXPECT_TRUE(task.kept.empty());

  EXPECT_EQ(evaluate_by_class(task, Sequential(), loader, {"cat", "dog"}).accuracy, 50);
  const auto confusion = load_artifact<report::ConfusionMatrix>(store, task.kept.at("confusion"));
  EXPECT_THAT(confusion.classes, ElementsAre("cat", "dog", "2"));
  EXPECT_THAT(confusion.counts,
              ElementsAre(ElementsAre(1, 1, 1), ElementsAre(0, 1, 0), ElementsAre(0, 0, 0)));
  EXPECT_THAT(load_artifact<report::BarChart>(store, task.kept.at("accuracy_by_class")).values,
              ElementsAre(100.0 / 3, 100, ::testing::IsNan()));
}

TEST(BestScore, IsNeverNaN) {
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  const std::array scores{nan, 0.5, 0.7};
  std::array<std::size_t, 3> order{0, 1, 2};
  do {
    const std::array shuffled{scores[order[0]], scores[order[1]], scores[order[2]]};
    EXPECT_EQ(shuffled.at(index_of_best(shuffled)), 0.7);
  } while (std::ranges::next_permutation(order).found);

  EXPECT_EQ(index_of_best(std::array{1.0, 2.0, 2.0}), 1);
  EXPECT_ERROR(index_of_best(std::array{nan, nan}), "every one diverged");
  EXPECT_ERROR(index_of_best({}), "no score");
}

}  // namespace
}  // namespace flowrun::steps
