#include <gmock/gmock.h>

#include "engine/playing.hpp"

namespace flowrun::testing {
namespace {

Playing with_five_finished(StudySettings settings) {
  Playing study(std::move(settings));
  for (const double score : {5, 1, 4, 2, 3}) {
    study.prunes({score, score});
    study.succeed(study.current, study.settings().goals.judge({{"score", score}}));
  }
  return study;
}

TEST(MedianPruner, StopsATrialWhoseBestIsWorseThanTheMedian) {
  Playing study = with_five_finished({});
  EXPECT_TRUE(study.prunes({3.1}));
  EXPECT_TRUE(study.prunes({std::nan("")}));
  EXPECT_FALSE(study.prunes({3}));
  EXPECT_FALSE(study.prunes({2, 9})) << "its best counts";
  EXPECT_FALSE(study.prunes({9, 9, 9})) << "no other came as far";
  EXPECT_FALSE(study.prunes({}));
  EXPECT_TRUE(with_five_finished({.goals = goals("maximize")}).prunes({2.9}));
}

TEST(MedianPruner, WaitsForFiveTrialsAndForEnoughReports) {
  Playing early;
  early.prunes({1});
  early.succeed(0, {.losses = {1}});
  EXPECT_FALSE(early.prunes({9}));
  Playing patient = with_five_finished({.min_reports = 2});
  EXPECT_FALSE(patient.prunes({9}));
  EXPECT_TRUE(patient.prunes({9, 9}));
  EXPECT_FALSE(with_five_finished({.pruner = PrunerKind::none}).prunes({9}));
}

TEST(HalvingPruner, LetsTheBestThirdPassEachRung) {
  const StudySettings halving{.pruner = PrunerKind::halving};
  EXPECT_FALSE(with_five_finished(halving).prunes({1.5})) << "second of six";
  EXPECT_TRUE(with_five_finished(halving).prunes({2.5})) << "third of six";
  Playing study = with_five_finished(halving);
  EXPECT_FALSE(study.prunes({1, 9})) << "between rungs";
  EXPECT_FALSE(study.prunes({1, 1, 7})) << "the first at its rung";
  EXPECT_TRUE(study.prunes({1, 1, 8}));
}

TEST(MedianPruner, DoesNotCompareWithTrialsThatBreakAConstraint) {
  Playing study({.goals = goals("minimize", "size <= 0")});
  for (int trial = 0; trial < 15; ++trial) {
    const double size = trial < 5 ? 0 : 1;
    study.prunes({5 - size});
    study.succeed(study.current, {{5 - size}, {size}});
  }
  EXPECT_FALSE(study.prunes({4.5}));
  EXPECT_TRUE(study.prunes({5.5}));
}

TEST(Pruners, WithSeveralObjectivesSpareWhatNoOtherTrialBeats) {
  for (const PrunerKind pruner : {PrunerKind::median, PrunerKind::halving}) {
    const auto prunes = [&](const std::vector<double>& scores) {
      Playing study({.goals = goals("maximize,minimize"), .pruner = pruner});
      for (const double size : {1, 2, 3, 4, 5}) {
        study.begin();
        study.reports({size, size});
        study.succeed(study.current, {.losses = {-size, size}});
      }
      study.begin();
      return study.reports(scores);
    };
    EXPECT_FALSE(prunes({0, 0})) << "the worst in one objective, but the best in the other";
    EXPECT_FALSE(prunes({9, 9}));
    EXPECT_FALSE(prunes({2.5, 2.9})) << "between two others";
    EXPECT_TRUE(prunes({2.5, 3.5}));
    EXPECT_TRUE(prunes({NAN, 1}));
  }
}

TEST(HyperbandPruner, StopsTrialsAtEachRungAndLetsSomeSlowStartersFinish) {
  Playing study({.pruner = PrunerKind::hyperband});
  std::map<std::size_t, int> by_length;
  for (int trial = 0; trial < 300; ++trial) {  // Each is worse than all before it.
    study.begin();
    std::size_t length = 1;
    while (!study.reports({1.0 * trial}) && length < 20) ++length;
    length < 20 ? study.set_status(study.current, Status::pruned)
                : study.succeed(study.current, {.losses = {1.0 * trial}});
    ++by_length[length];
  }
  using ::testing::AllOf, ::testing::Gt, ::testing::Lt, ::testing::Pair;
  const auto about = [](int count) { return AllOf(Gt(count - 5), Lt(count + 5)); };
  // The brackets have trials in the ratio 6 to 3 to 2, and the first of each finishes.
  EXPECT_THAT(by_length, ::testing::ElementsAre(Pair(1, about(163)), Pair(3, about(81)),
                                                Pair(9, about(54)), Pair(20, 3)));
}

}  // namespace
}  // namespace flowrun::testing
