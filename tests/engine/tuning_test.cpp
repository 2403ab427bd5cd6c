#include <nlohmann/json.hpp>

#include "built_in/search_space.hpp"
#include "common/property.hpp"
#include "common/throws.hpp"
#include "core/tuning/study.hpp"

namespace flowrun {
namespace {

using ::testing::ElementsAre;

Domain range(const std::string& text) { return cli::parse_search_space({"x=" + text})[0].second; }

/// A study without tasks, in which the test plays the trials.
class Playing : public Study {
 public:
  explicit Playing(StudySettings settings = {}) : Study(std::move(settings)) {}

  std::size_t begin() { return current = add_trial(seed + trials().size()); }
  double ask(const std::string& name, const std::string& text) {
    return std::stod(to_string(suggest(current, name, range(text))));
  }
  void play(const std::function<double()>& objective) {
    const std::size_t trial = begin();
    succeed(trial, objective());
  }
  /// Whether a new trial with these reports is to be pruned after the last.
  bool prunes(std::initializer_list<double> scores) {
    begin();
    for (std::int64_t step = 0; const double score : scores) report(current, step++, score);
    return should_prune(current);
  }
  std::size_t distinct_points() const {
    std::set<Point> points;
    for (const TrialState& trial : trials()) points.insert(point_of(trial.suggestions));
    return points.size();
  }

  std::uint64_t seed = 0;
  std::size_t current = 0;
};

TEST(Domain, StepsAreRoundNumbersAndIncludeBothEnds) {
  const Domain tenths = range("float(-0.1, 0.3, 0.1)");
  std::vector<std::string> values(*tenths.size());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = to_string(tenths.at(i));
  EXPECT_THAT(values, ElementsAre("-0.1", "0", "0.1", "0.2", "0.3"));
  EXPECT_EQ(range("int(1, 10, 4)").value_at(1), Scalar(9));
  EXPECT_FALSE(range("int(1, 10, 4)").admit(10));
}

TEST(Domain, ALogScaleGivesEachDecadeTheSameShare) {
  EXPECT_NEAR(std::get<double>(range("log(1e-5, 1e-1)").value_at(0.25)), 1e-4, 1e-12);
}

TEST(Domain, EveryPositionGivesAValueOfItsOwn) {
  testing::expect_property(500, [] {
    const Domain domain = range(*rc::gen::element<std::string>(
        "float(-1e9,1e-9)", "log(1e-300,3)", "float(0.1,0.7,0.05)", "float(1e-7,9e-7,1e-7)",
        "int(-3,4)", "int(0,99,7)", "logint(1,1000000)", "choice(a,1,2.5)"));
    const double position = *rc::gen::resize(100, rc::gen::inRange(0, 101)) / 100.0;
    const Scalar value = domain.value_at(position);
    RC_ASSERT(static_cast<bool>(domain.admit(value) == value));
  });
}

TEST(Study, ATrialGetsItsEarlierValuesAgainUnlessTheyNoLongerFit) {
  Study study({});
  study.add_trial(0, {{"a", range("int(1,9)"), 7}, {"b", range("int(1,9)"), 7}});
  EXPECT_EQ(study.suggest(0, "a", range("int(1,9)")), Scalar(7));
  EXPECT_LE(study.suggest(0, "b", range("int(1,2)")), Scalar(2));
  EXPECT_EQ(study.trials()[0].suggestions.size(), 2);
}

TEST(Study, FirstPointsComeFirstAndMustFit) {
  Playing study({.first = {{{"x", 2}}, {{"x", 11}}}});
  study.begin();
  EXPECT_EQ(study.suggest(0, "x", range("float(0,10)")), Scalar(2.0));
  study.begin();
  EXPECT_ERROR(study.ask("x", "float(0,10)"), "11, which is to be tried first");
}

double conditional_space(Playing& study) {  // It has 1 + 2 + 3 * 2 points.
  const double depth = study.ask("depth", "int(0,2)");
  if (depth == 2) return study.ask("a", "int(1,3)") + study.ask("b", "choice(10,20)");
  return depth == 1 ? study.ask("a", "int(1,2)") : 0;
}

TEST(Grid, VisitsEachPointOfAConditionalSpaceOnce) {
  Playing study({.sampler = sample_from_grid});
  while (study.has_room()) study.play([&] { return conditional_space(study); });
  EXPECT_EQ(study.trials().size(), 9);
  EXPECT_EQ(study.distinct_points(), 9);
  study.begin();
  EXPECT_ERROR(study.ask("x", "float(0,1)"), "a grid needs a step");
}

TEST(Grid, VisitsEachPointOnceHoweverTrialsInterleave) {
  testing::expect_property(100, [] {
    Playing study({.sampler = sample_from_grid});
    std::vector<std::size_t> open;
    while (study.has_room() || !open.empty()) {
      if (study.has_room() && (open.empty() || *rc::gen::arbitrary<bool>())) {
        open.push_back(study.begin());
        continue;
      }
      study.current = *rc::gen::elementOf(open);
      const std::size_t asked = study.trials()[study.current].suggestions.size();
      if (asked < 3) {
        study.ask(std::to_string(asked), asked == 1 ? "int(1,3)" : "int(1,2)");
      } else {
        study.succeed(study.current, 0);
        std::erase(open, study.current);
      }
    }
    RC_ASSERT(study.trials().size() == 12U && study.distinct_points() == 12U);
  });
}

TEST(Tpe, RepeatsNoPointWhileOthersRemain) {
  Playing study;
  for (int trial = 0; trial < 31; ++trial)
    study.play([&] { return study.ask("a", "int(1,6)") + study.ask("b", "choice(1,2,3,4,5)"); });
  EXPECT_EQ(study.distinct_points(), 30);
}

double median_best(Sampler sampler, bool maximize) {
  std::vector<double> bests;
  for (std::uint64_t seed = 0; seed < 9; ++seed) {
    Playing study({.maximize = maximize, .sampler = sampler});
    study.seed = seed << 32;
    for (int trial = 0; trial < 70; ++trial) {
      study.play([&] {
        const double x = study.ask("x", "float(-5,10)") - 2;
        const double decades = std::log10(study.ask("rate", "log(1e-6,1)")) + 4;
        const double loss = (x * x) + (decades * decades) + study.ask("kind", "choice(2,0,1)");
        return maximize ? -loss : loss;
      });
    }
    bests.push_back(std::abs(study.score_of(*study.best())));
  }
  std::ranges::sort(bests);
  return bests[4];
}

TEST(Tpe, IsFarBetterThanRandomInBothDirections) {
  const double random = median_best(sample_at_random, false);
  EXPECT_LT(median_best(sample_by_tpe, false), random / 10);
  EXPECT_LT(median_best(sample_by_tpe, true), random / 10);
}

/// How many of 100 suggestions are near 0.75, when that and 0.25 have done equally well.
int suggestions_near(int running_there) {
  const Domain unit = range("float(0,1)");
  int near = 0;
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    Playing study;
    study.seed = seed << 32;
    for (int trial = 0; trial < 40; ++trial) {
      const double x = (trial + 0.5) / 40;
      study.succeed(study.add_trial(0, {{"x", unit, x}}), std::abs(std::abs(x - 0.5) - 0.25));
    }
    for (int trial = 0; trial < running_there; ++trial) study.add_trial(0, {{"x", unit, 0.75}});
    study.begin();
    near += std::abs(study.ask("x", "float(0,1)") - 0.75) < 0.1 ? 1 : 0;
  }
  return near;
}

TEST(Tpe, KeepsAwayFromRunningTrials) { EXPECT_LT(suggestions_near(4), suggestions_near(0) / 3); }

Playing with_five_finished(StudySettings settings) {
  Playing study(std::move(settings));
  for (const double score : {5, 1, 4, 2, 3}) {
    study.prunes({score, score});
    study.succeed(study.current, score);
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
  EXPECT_TRUE(with_five_finished({.maximize = true}).prunes({2.9}));
}

TEST(MedianPruner, WaitsForFiveTrialsAndForEnoughReports) {
  Playing early;
  early.prunes({1});
  early.succeed(0, 1);
  EXPECT_FALSE(early.prunes({9}));
  Playing patient = with_five_finished({.min_reports = 2});
  EXPECT_FALSE(patient.prunes({9}));
  EXPECT_TRUE(patient.prunes({9, 9}));
  EXPECT_FALSE(with_five_finished({.pruner = prune_nothing}).prunes({9}));
}

TEST(HalvingPruner, LetsTheBestThirdPassEachRung) {
  const StudySettings halving{.pruner = prune_by_halving};
  EXPECT_FALSE(with_five_finished(halving).prunes({1.5})) << "second of six";
  EXPECT_TRUE(with_five_finished(halving).prunes({2.5})) << "third of six";
  Playing study = with_five_finished(halving);
  EXPECT_FALSE(study.prunes({1, 9})) << "between rungs";
  EXPECT_FALSE(study.prunes({1, 1, 7})) << "the first at its rung";
  EXPECT_TRUE(study.prunes({1, 1, 8}));
}

TEST(SearchSpace, OnlyItsNamesAreFilledInAndOnlyOnce) {
  EXPECT_THAT(cli::fill_in({"{a}{b}", "{{b}}", "{c} {} {", "x{ a }"}, {{"a", "{b}"}, {"b", 0.5}}),
              ElementsAre("{b}0.5", "{0.5}", "{c} {} {", "x{ a }"));
}

TEST(SearchSpace, ChoicesReachTheCommandAsTyped) {
  EXPECT_THAT(range("choice(64, 0.5, 08, 1e-3, 'a,b')").choices,
              ElementsAre(Scalar(64), Scalar(0.5), Scalar("08"), Scalar("1e-3"), Scalar("a,b")));
}

}  // namespace
}  // namespace flowrun
