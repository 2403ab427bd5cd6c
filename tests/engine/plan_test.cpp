#include <fmt/format.h>
#include <gmock/gmock.h>

#include "common/property.hpp"
#include "common/throws.hpp"
#include "core/validate.hpp"
#include "flow/plan_builder.hpp"
#include "model/graph.hpp"
#include "model/options.hpp"

namespace flowrun {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;

int one() { return 1; }

Plan plan_of(const std::function<void(Flow&)>& wire) { return wire_flow("test", wire).plan; }

TEST(Plan, SurvivesBeingStored) {
  const Plan plan = plan_of([](Flow& flow) {
    flow.switch_on(flow.param("mode", "a b\n", "Any text"), when("a b\n", [&] {
                     flow.step("first", one, {.gpus = 0.1, .timeout = 3s, .secrets = {"KEY"}})();
                   }));
  });
  const Plan loaded = plan_from_text(to_text(plan));
  EXPECT_EQ(to_text(loaded), to_text(plan));
  EXPECT_EQ(loaded.find_step("first")->options.gpus, 0.1);
  EXPECT_EQ(loaded.find_step("first")->options.timeout, 3s);
  EXPECT_EQ(loaded.scopes[1].label, plan.scopes[1].label);
}

TEST(Plan, ACycleOfAftersIsRefused) {
  const Plan plan = plan_of([](Flow& flow) {
    const auto first = flow.step("first", one)();
    first.after(flow.step("second", one)().after(first));
  });
  EXPECT_ERROR(validate(plan), "makes a cycle of step 'first', step 'second'");
}

TEST(Plan, NamesMustFitInAnAddress) {
  for (const char* name : {"", "a.b", "a/b", "-a", "a b"}) {
    EXPECT_ERROR(validate(plan_of([&](Flow& flow) { flow.step(name, one)(); })),
                 "cannot be the name of a step");
  }
}

TEST(Plan, ArmsMustBeDistinctAndOfTheSelectorsType) {
  const Plan plan = plan_of([](Flow& flow) {
    const auto nothing = [] {};
    flow.switch_on(flow.step("pick", one)(), when(1, nothing), when(1, nothing),
                   when("1", nothing));
  });
  EXPECT_ERROR(validate(plan), "two arms when(1)");
  EXPECT_ERROR(validate(plan), R"(when("1") can never equal)");
}

TEST(Plan, OverridesReachOneStepOrAll) {
  Plan plan = plan_of([](Flow& flow) {
    flow.step("a", one)();
    flow.step("b", one)();
  });
  for (const char* text : {"retries=2", "b.timeout=1m", "b.env.X.Y=1=2", "max-parallel=3"})
    apply(Override::parse(text), plan);
  EXPECT_EQ(plan.nodes[0].options.retries, 2);
  EXPECT_EQ(plan.nodes[0].options.timeout, 0s);
  EXPECT_EQ(plan.nodes[1].options.timeout, 1min);
  EXPECT_EQ(plan.nodes[1].options.environment.at("X.Y"), "1=2");
  EXPECT_EQ(plan.nodes[1].options.max_parallel, 3);
  EXPECT_ERROR(apply(Override::parse("retries=many"), plan), "'many' is not a whole number");
}

TEST(Plan, AStepIsSolitaryIfEveryOtherComesBeforeOrAfterIt) {
  testing::expect_property(300, [] {
    const Plan plan = plan_of([](Flow& flow) {
      std::vector<Value<int>> made{flow.step("s0", one)().as("x")};
      const auto earlier = [&] {
        return made[made.size() - 1 -
                    *rc::gen::resize(100, rc::gen::inRange<std::size_t>(
                                              0, std::min<std::size_t>(3, made.size())))];
      };
      for (int count = 1; count < 9; ++count)
        made.push_back(flow.step(fmt::format("s{}", count), [](int a, int b) { return a + b; })(
                               earlier(), earlier())
                           .as("x"));
    });
    std::set<std::string> expected;
    for (const std::string& step : plan.step_names()) {
      const auto is_ordered = [&](const std::string& other) {
        return steps_from(plan, {step}).contains(other) || steps_from(plan, {other}).contains(step);
      };
      if (std::ranges::all_of(plan.step_names(), is_ordered)) expected.insert(step);
    }
    RC_ASSERT(solitary_steps(plan) == expected);
  });
}

TEST(Plan, ALabelStaysTextInADrawing) {
  const Plan plan = plan_of([](Flow& flow) {
    flow.switch_on(flow.param("mode", ""), when("<b>", [&] { flow.step("a", one)(); }));
  });
  EXPECT_THAT(to_dot(plan, {}), HasSubstr(R"(label="when \"<b>\"";)"));
  EXPECT_THAT(to_mermaid(plan, {}), HasSubstr(R"(["when #quot;#lt;b#gt;#quot;"])"));
}

}  // namespace
}  // namespace flowrun
