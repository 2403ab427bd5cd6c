// Graph shapes crossed with behaviours, each compared with evaluating the graph directly.

#include <flowrun/support/text.hpp>

#include "common/cli.hpp"
#include "common/property.hpp"
#include "flows/shape.hpp"

namespace flowrun::testing {
namespace {

/// Every task that must run, with the preview of its result.
using Results = std::map<std::string, std::string>;

Number evaluate(const Shape& shape, Number input, const std::string& indices, Results& results) {
  const auto step = [&](std::string_view role, const std::vector<Number>& inputs) {
    const Number result = mix(shape.name(role), inputs);
    results[shape.name(role) + indices] = std::to_string(result);
    return result;
  };
  const auto part = [&](std::size_t index) {
    return evaluate(shape.parts[index], input, indices, results);
  };
  const auto body = [&](std::size_t index, Number argument) {
    return evaluate(shape.parts[0], argument, indices + "." + std::to_string(index), results);
  };
  switch (shape.kind) {
    case Shape::Kind::step:
      return step("step", {input});
    case Shape::Kind::branches:
      return step("join", {part(0), part(1)});
    case Shape::Kind::choice:
      results[shape.name("select") + indices] = std::to_string(input % shape.parts.size());
      return part(input % shape.parts.size());
    case Shape::Kind::foreach: {
      results[shape.name("split") + indices] = "";
      std::vector<Number> items = items_of(input, shape.count);
      for (std::size_t index = 0; index < items.size(); ++index)
        items[index] = body(index, items[index]);
      items.push_back(input);
      return step("join", items);
    }
    case Shape::Kind::loop:
      for (std::size_t round = 0; std::cmp_less(round, shape.count); ++round)
        input = body(round, input);
      return input;
    case Shape::Kind::sequence:
      break;
  }
  for (std::size_t index = 0; index < shape.parts.size(); ++index) input = part(index);
  return input;
}

/// A shape in a store of its own.
class ShapeRuns final : public Cli {
 public:
  explicit ShapeRuns(const std::string& shape, Number input = 1) : input_(input) {
    environment["SHAPE"] = shape;
    evaluate(Shape::parse(shape), input, "", expected_);
  }

  Words tasks() const {
    const auto names = std::views::keys(expected_);
    return {names.begin(), names.end()};
  }
  void fail_once(const std::string& task) const { write("faults/" + task); }

  int run(Words options = {}) const {
    options.insert(options.begin(), {built_program("shapes"), "--input", std::to_string(input_)});
    return flowrun(options).status;
  }

  /// Whether the newest run has the right results, and every task succeeded exactly once over all
  /// runs.
  ::testing::AssertionResult is_right() const {
    Results found;
    const Json run = json({"show"});
    for (const Json& task : run["tasks"]) {
      if (task["status"] == "skipped") continue;
      found[task["task"]] = task["artifacts"].value("/value/preview"_json_pointer, "");
    }
    Words journal = split(read("journal"), '\n');
    std::erase(journal, "");
    std::ranges::sort(journal);
    if (run["status"] == "succeeded" && found == expected_ && journal == tasks())
      return ::testing::AssertionSuccess();
    return ::testing::AssertionFailure() << "expected " << Json(expected_) << "\nfound "
                                         << Json(found) << "\nran " << Json(journal);
  }

 private:
  void TestBody() override {}  // NOLINT(readability-identifier-naming): GoogleTest's name

  Number input_;
  Results expected_;
};

struct NamedShape {
  const char* name;
  const char* text;
};

class Shapes : public ::testing::TestWithParam<NamedShape> {};

TEST_P(Shapes, Run) {
  for (Number input = 0; input < 6; ++input) {  // Enough to take every arm.
    const ShapeRuns shape(GetParam().text, input);
    EXPECT_EQ(shape.run(), 0);
    EXPECT_TRUE(shape.is_right());
  }
}

TEST_P(Shapes, RetryEveryTask) {
  const ShapeRuns shape(GetParam().text);
  for (const std::string& task : shape.tasks()) shape.fail_once(task);
  EXPECT_EQ(shape.run({"--with", "retries=1", "--with", "backoff=1ms"}), 0);
  EXPECT_TRUE(shape.is_right());
  const Json attempts = shape.tasks_by("attempts");
  for (const std::string& task : shape.tasks()) EXPECT_EQ(attempts[task], 2) << task;
}

TEST_P(Shapes, FailAndResumeAtEveryStep) {
  std::map<std::string, std::string> last_task_by_step;
  for (const std::string& task : ShapeRuns(GetParam().text).tasks())
    last_task_by_step[task.substr(0, task.find('.'))] = task;
  for (const auto& [step, task] : last_task_by_step) {
    const ShapeRuns shape(GetParam().text);
    shape.fail_once(task);
    EXPECT_EQ(shape.run(), 1) << task;
    EXPECT_EQ(shape.tasks_by("status")[task], "failed");
    shape.ok({"resume"});
    EXPECT_TRUE(shape.is_right()) << task;
  }
}

INSTANTIATE_TEST_SUITE_P(
    , Shapes,
    ::testing::Values(
        NamedShape{"Linear", "sss"}, NamedShape{"Diamond", "s[s|s]"},
        NamedShape{"NestedDiamonds", "s[s[s[s|s]|s]|s]"}, NamedShape{"Foreach", "3{s}"},
        NamedShape{"EmptyForeach", "0{s}"}, NamedShape{"TwoStepForeach", "3{ss}"},
        NamedShape{"NestedForeach", "3{2{6{s}}}"}, NamedShape{"RaggedForeach", "6{?{s}}"},
        NamedShape{"ForeachInBranch", "[3{s}|s]"}, NamedShape{"BranchInForeach", "3{[s|s]}"},
        NamedShape{"ThreeWaySwitch", "<s|s|s>s"}, NamedShape{"SwitchInSwitch", "<s<s|s>|s<s|s>>s"},
        NamedShape{"SwitchInBranch", "[<s|s>|s]"}, NamedShape{"SwitchInForeach", "5{<s|s|s>}"},
        NamedShape{"BranchInSwitch", "<s|[s|s]>s"}, NamedShape{"ForeachInSwitch", "<s|3{s}>s"},
        NamedShape{"Loop", "@3{ss}s"}, NamedShape{"LoopInForeach", "2{@3{s}}"}),
    [](const auto& shape) { return shape.param.name; });

/// Call it inside a property.
std::string random_shape(int depth) {
  const auto below = [](int limit) { return *rc::gen::resize(100, rc::gen::inRange(0, limit)); };
  const auto inner = [&] { return random_shape(depth - 1); };
  std::string text;
  for (int parts = 1 + below(2); parts > 0; --parts) {
    const int kind = depth == 0 ? 0 : below(6);
    constexpr std::array patterns{"s", "[_|_]", "<_|_>", "?{_}", "2{_}", "@2{_}"};
    for (const char symbol : std::string_view(patterns.at(static_cast<std::size_t>(kind))))
      text += symbol == '_' ? inner() : std::string(1, symbol);
  }
  return text;
}

TEST(RandomShapes, GiveTheResultsOfDirectEvaluationAfterAnyFailures) {
  expect_property(40, [] {
    const std::string text = random_shape(3);
    RC_LOG() << text;
    const ShapeRuns shape(text, *rc::gen::arbitrary<Number>());
    const auto faults = *rc::gen::container<Words>(*rc::gen::element(1U, 2U, 4U),
                                                   rc::gen::elementOf(shape.tasks()));
    for (const std::string& task : faults) shape.fail_once(task);

    const auto options = [] {
      Words words{"--max-workers", *rc::gen::element<std::string>("1", "2", "5")};
      if (*rc::gen::arbitrary<bool>()) words.emplace_back("--keep-going");
      return words;
    };
    int status = shape.run(options());
    RC_ASSERT(status == 1);
    for (std::size_t resumes = 0; status == 1 && resumes < faults.size(); ++resumes) {
      Words arguments = options();
      arguments.insert(arguments.begin(), "resume");
      status = shape.flowrun(arguments).status;
    }
    const auto verdict = shape.is_right();
    RC_LOG() << verdict.message();
    RC_ASSERT(static_cast<bool>(verdict));
  });
}

}  // namespace
}  // namespace flowrun::testing
