#include <nlohmann/json.hpp>

#include "common/property.hpp"
#include "common/throws.hpp"
#include "engine/playing.hpp"

namespace flowrun::testing {
namespace {

using ::testing::ElementsAre;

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
  Playing study({.sampler = SamplerKind::grid});
  while (study.has_room()) study.play(1, [&] { return conditional_space(study); });
  EXPECT_EQ(study.trials().size(), 9);
  EXPECT_EQ(study.distinct_points(), 9);
  study.begin();
  EXPECT_ERROR(study.ask("x", "float(0,1)"), "a grid needs a step");
}

TEST(Grid, VisitsEachPointOnceHoweverTrialsInterleave) {
  testing::expect_property(100, [] {
    Playing study({.sampler = SamplerKind::grid});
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
        study.succeed(study.current, {.losses = {0}});
        std::erase(open, study.current);
      }
    }
    RC_ASSERT(study.trials().size() == 12U && study.distinct_points() == 12U);
  });
}

TEST(Front, IsWhatComparingEveryPairGives) {
  testing::expect_property(200, [] {
    const auto loss = rc::gen::resize(100, rc::gen::cast<double>(rc::gen::inRange(0, 5)));
    const auto objectives = *rc::gen::resize(100, rc::gen::inRange<std::size_t>(1, 5));
    const auto points =
        *rc::gen::container<std::vector<Losses>>(rc::gen::container<Losses>(objectives, loss));
    const std::vector<double> standing = standings(points);
    Front front;
    std::set<std::size_t> unbeaten;
    for (std::size_t i = points.size(); i-- > 0;) {
      front.consider(i, {points[i]});
      bool is_beaten = false;
      for (std::size_t j = 0; j < points.size(); ++j) {
        if (!covers(points[j], points[i])) continue;
        is_beaten |= points[j] != points[i] || j < i;
        RC_ASSERT((standing[j] < standing[i]) == (points[j] != points[i]));
      }
      if (!is_beaten) unbeaten.insert(i);
    }
    const std::vector<std::size_t> found = front.numbers();
    RC_ASSERT(std::set(found.begin(), found.end()) == unbeaten);
  });
}

TEST(Goals, GoByNameOrElseByPlace) {
  const std::vector<NamedNumber> numbers{{"score", 1}, {"size", 2}, {"val_loss", 3}};
  EXPECT_THAT(goals("maximize,minimize").judge(numbers).losses, ElementsAre(-1, 2));
  EXPECT_THAT(goals("minimize val/loss, maximize size").judge(numbers).losses, ElementsAre(3, -2));
  EXPECT_ERROR(goals("minimize sise").judge(numbers), "did you mean size?");
  EXPECT_ERROR(goals("minimize,minimize").judge({{"score", 1}}),
               "2 objectives, but the results have 1 number");
  EXPECT_ERROR(goals("minimise"), "did you mean minimize?");
  EXPECT_ERROR(goals("minimize a, maximize a"), "twice");
}

TEST(Goals, ABoundMeetsItsConstraintUnlessThatIsStrict) {
  const auto violation = [](const char* constraints, double size = 2) {
    return goals("minimize", constraints).judge({{"score", 1}, {"size", size}}).violation();
  };
  EXPECT_EQ(violation("size<=2, size >= 2"), 0);
  EXPECT_GT(violation("size < 2"), 0);
  EXPECT_GT(violation("size > 2"), 0);
  EXPECT_EQ(violation("size <= 0.5, score >= 2"), 2.5);
  EXPECT_EQ(violation("size <= 2", NAN), HUGE_VAL);
  for (const char* bad : {"size", "size = 2", "<= 2", "size <= big", "1 < size < 2", "size<2,"})
    EXPECT_ERROR(violation(bad), "is no constraint");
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
}  // namespace flowrun::testing
