#include <gmock/gmock.h>

#include "core/tuning/samplers/importance.hpp"
#include "engine/playing.hpp"

namespace flowrun::testing {
namespace {

using enum SamplerKind;

/// The median over five seeds of what `measure` gives for a new study.
double median_over_seeds(const StudySettings& settings,
                         const std::function<double(Playing&)>& measure) {
  std::vector<double> results;
  for (std::uint64_t seed = 0; seed < 5; ++seed) {
    Playing study(settings, seed);
    results.push_back(measure(study));
  }
  return median_of(results);
}

double mixed_space(Playing& study) {
  const double x = study.ask("x", "float(-5,10)") - 2;
  const double decades = std::log10(study.ask("rate", "log(1e-6,1)")) + 4;
  return (x * x) + (decades * decades) + study.ask("kind", "choice(2,0,1)");
}

class EverySampler : public ::testing::TestWithParam<SamplerKind> {};

TEST_P(EverySampler, IsFarBetterThanRandom) {
  const auto least = [](Playing& study) {
    study.play(90, [&] { return mixed_space(study); });
    return study.least_loss();
  };
  EXPECT_LT(median_over_seeds({.sampler = GetParam()}, least),
            median_over_seeds({.sampler = random}, least) / 5);
}

TEST_P(EverySampler, RepeatsNoPointWhileOthersRemain) {
  Playing study({.sampler = GetParam()});
  study.play(30, [&] { return study.ask("a", "int(1,6)") + study.ask("b", "choice(1,2,3,4,5)"); });
  EXPECT_EQ(study.distinct_points(), 30);
  study.play(5, [&] { return study.ask("a", "int(1,6)") + study.ask("b", "choice(1,2,3,4,5)"); });
}

TEST_P(EverySampler, GoesOnAfterAResumeAsIfUnbroken) {
  const StudySettings settings{.trials = 1000, .sampler = GetParam()};
  const int count = GetParam() == automatic ? 330 : 40;  // So far on, auto has changed its method.
  Playing unbroken(settings);
  unbroken.play(count, [&] { return unbroken.bowl(2); });
  Playing resumed(settings);
  for (const TrialState& trial : unbroken.trials().first(unbroken.trials().size() - 10))
    resumed.succeed(resumed.begin(trial.suggestions), trial.verdict);
  resumed.play(10, [&] { return resumed.bowl(2); });
  EXPECT_EQ(resumed.points(), unbroken.points());
}

TEST_P(EverySampler, CopesWithAnyScoresAndWithRangesThatChange) {
  const std::vector<std::vector<double>> cycles{
      {1},        {0, 0, 0, 1}, {HUGE_VAL, 1, -HUGE_VAL}, {1e308, -1e308, 1e-308}, {1e16, 1e16 + 2},
      {1e-300, 0}};
  for (const std::vector<double>& cycle : cycles) {
    Playing study({.sampler = GetParam()});
    study.play(45, [&] {
      const double low = study.ask("low", "float(0,1)");
      EXPECT_GE(study.ask("high", fmt::format("float({},2)", low)), low);
      EXPECT_EQ(study.ask("only", "choice(7)"), 7);
      return cycle[study.current % cycle.size()];
    });
    EXPECT_EQ(study.distinct_points(), 45);
    EXPECT_LE(importances(study.trials(), study.settings().goals).at(0).shares.at(0), 1);
  }
}

TEST_P(EverySampler, LearnsFromPrunedAndFailedTrials) {
  const auto least = [](Playing& study) {
    for (int trial = 0; trial < 80; ++trial) {
      study.begin();
      const double loss = study.bowl(3);
      if (study.ask("0", "float(-5,5)") > 2) {
        study.set_status(study.current, Status::failed);
      } else {
        study.reports({10 + loss}) ? study.set_status(study.current, Status::pruned)
                                   : study.succeed(study.current, {.losses = {loss}});
      }
    }
    return study.least_loss();
  };
  EXPECT_LT(median_over_seeds({.sampler = GetParam()}, least),
            median_over_seeds({.sampler = random}, least) / 3);
}

TEST_P(EverySampler, FindsTheBestThatMeetsAConstraint) {
  const StudySettings settings{.goals = goals("minimize", "sum >= 6"), .sampler = GetParam()};
  const double least = median_over_seeds(settings, [](Playing& study) {
    study.play(80, [&] {
      return Verdict{{study.bowl(2)},
                     {6 - study.ask("0", "float(-5,5)") - study.ask("1", "float(-5,5)")}};
    });
    return study.least_loss();
  });
  EXPECT_GE(least, 8);
  EXPECT_LT(least, GetParam() == gp || GetParam() == automatic ? 8.01 : 9);
}

TEST_P(EverySampler, StartsFromBorrowedTrialsThoughTheirScoresAreOffset) {
  Playing earlier({.sampler = sobol});
  earlier.play(60, [&] { return earlier.bowl(3) - 100; });
  const std::vector<TrialState> borrowed(earlier.trials().begin(), earlier.trials().end());
  Playing study({.sampler = GetParam()}, 1, borrowed);
  study.play(10, [&] { return study.bowl(3); });
  EXPECT_EQ(study.points()[0], earlier.points()[earlier.front().leader()]);
  EXPECT_GE(study.least_loss(), 0) << "no borrowed trial can win";
  std::vector<double> losses;
  for (const TrialState& trial : study.trials()) losses.push_back(trial.verdict.losses[0]);
  EXPECT_LT(median_of(losses), 10) << "at random it is 26";
}

INSTANTIATE_TEST_SUITE_P(Samplers, EverySampler, ::testing::Values(automatic, gp, cmaes, tpe));

TEST(Sobol, PutsOnePointIntoEachCellAndGoesByTheSeed) {
  Playing study({.sampler = sobol});
  std::set<std::pair<int, int>> cells;
  study.play(64, [&] {
    const auto column = static_cast<int>(study.ask("x", "float(0,8)"));
    cells.emplace(column, static_cast<int>(study.ask("y", "float(0,8)")));
    return 0.0;
  });
  EXPECT_EQ(cells.size(), 64);
  Playing other({.sampler = sobol}, 1);
  other.begin();
  EXPECT_NE(Scalar(other.ask("x", "float(0,8)")), study.points()[0].at("x"));
}

TEST(GaussianProcess, FindsTheBottomOfABowlInFewTrials) {
  Playing study({.sampler = gp});
  study.play(40, [&] { return study.bowl(5); });
  EXPECT_LT(study.least_loss(), 0.01);
}

TEST(GaussianProcess, SpreadsTrialsThatRunAtOnce) {
  Playing study({.sampler = gp});
  study.play(12, [&] {
    return std::sin(3 * study.ask("x", "float(0,10)")) +
           std::sin(3 * study.ask("y", "float(0,10)"));
  });
  std::set<std::pair<long, long>> cells;
  for (int trial = 0; trial < 6; ++trial) {
    study.begin();
    const long column = std::lround(20 * study.ask("x", "float(0,10)"));
    cells.emplace(column, std::lround(20 * study.ask("y", "float(0,10)")));
  }
  EXPECT_EQ(cells.size(), 6);
}

TEST(CmaEs, FollowsANarrowTiltedValley) {
  Playing study({.sampler = cmaes});
  study.play(1500, [&] {
    const double a = study.ask("a", "float(-5,5)") - 1;
    const double b = study.ask("b", "float(-5,5)") - 1;
    const double c = study.ask("c", "float(-5,5)") - 1;
    return std::pow(a + b + c, 2) + (1e6 * std::pow(a - b, 2)) + (1e3 * std::pow(b - c, 2));
  });
  EXPECT_LT(study.least_loss(), 1e-9);
}

TEST(SeveralObjectives, HaveALargerFrontThanAtRandom) {
  for (const int objectives : {2, 3}) {
    // Each objective is the distance to one of some points in a row, so the front is that line.
    const auto near_line = [&](Playing& study) {
      double count = 0;
      study.play(60, [&] {
        Verdict verdict;
        for (int i = 0; i < objectives; ++i)
          verdict.losses.push_back(std::sqrt(study.bowl(3, 2.0 * i / (objectives - 1))));
        count += verdict.losses[0] + verdict.losses.back() < 1.3 * std::sqrt(12) ? 1 : 0;
        return verdict;
      });
      return count;
    };
    const Goals all{.objectives =
                        std::vector<Goals::Objective>(static_cast<std::size_t>(objectives))};
    EXPECT_LT(median_over_seeds({.goals = all, .sampler = random}, near_line), 4);
    EXPECT_GT(median_over_seeds({.goals = all, .sampler = tpe}, near_line), 8);
    EXPECT_GT(median_over_seeds({.goals = all, .sampler = gp}, near_line), 30);
  }
}

/// How many of 100 suggestions are near 0.75, when that and 0.25 have done equally well.
int suggestions_near(int running_there) {
  const Domain unit = range("float(0,1)");
  int near = 0;
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    Playing study({.sampler = tpe}, seed);
    for (int trial = 0; trial < 40; ++trial) {
      const double x = (trial + 0.5) / 40;
      study.succeed(study.begin({{"x", unit, x}}),
                    {.losses = {std::abs(std::abs(x - 0.5) - 0.25)}});
    }
    for (int trial = 0; trial < running_there; ++trial) study.begin({{"x", unit, 0.75}});
    study.begin();
    near += std::abs(study.ask("x", "float(0,1)") - 0.75) < 0.1 ? 1 : 0;
  }
  return near;
}

TEST(Tpe, KeepsAwayFromRunningTrials) { EXPECT_LT(suggestions_near(4), suggestions_near(0) / 3); }

TEST(Importances, AreNotDistortedByPruning) {
  Playing study;
  int pruned = 0;
  for (int trial = 0; trial < 60; ++trial) {
    study.begin();
    const double loss = (2 * study.ask("a", "float(0,1)")) + study.ask("b", "float(0,1)");
    study.ask("idle", "choice(1,2,3)");
    const bool is_pruned = study.reports({10 + (loss / 5)});
    is_pruned ? study.set_status(study.current, Status::pruned)
              : study.succeed(study.current, {.losses = {loss}});
    pruned += is_pruned ? 1 : 0;
  }
  EXPECT_GT(pruned, 5);
  EXPECT_NEAR(importances(study.trials(), study.settings().goals).at(0).shares[0], 0.8, 0.05);
}

TEST(Importances, AreTheSharesOfTheVarianceWhateverTheSampler) {
  for (const SamplerKind sampler : {random, automatic}) {
    Playing study({.goals = goals("minimize,minimize"), .sampler = sampler});
    study.play(60, [&] {
      const double a = study.ask("a", "float(0,1)");
      const double b = std::log10(study.ask("b", "log(1,10)"));
      study.ask("idle", "choice(1,2,3)");
      return Verdict{.losses = {(2 * a) + b, -b}};
    });
    using ::testing::DoubleNear, ::testing::ElementsAre, ::testing::FieldsAre;
    const auto near = [](double share) { return DoubleNear(share, 0.05); };
    EXPECT_THAT(importances(study.trials(), study.settings().goals),
                ElementsAre(FieldsAre("b", ElementsAre(near(0.2), near(1))),
                            FieldsAre("a", ElementsAre(near(0.8), near(0))),
                            FieldsAre("idle", ElementsAre(near(0), near(0)))));
    EXPECT_TRUE(importances(study.trials().first(9), study.settings().goals).empty());
  }
}

}  // namespace
}  // namespace flowrun::testing
