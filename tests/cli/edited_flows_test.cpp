// What `resume` runs again when a flow in C++ has been edited.

#include <random>

#include <fmt/format.h>

#include "common/cli.hpp"

namespace flowrun::testing {
namespace {

using ::testing::Contains;
using ::testing::UnorderedElementsAreArray;

class EditedFlow : public Cli {
 public:
  EditedFlow() { environment["XDG_CACHE_HOME"] = path("cache"); }

  /// Each task's artifacts, from a run in a store that has never seen the flow.
  Json fresh_artifacts(const Words& arguments) {
    const TemporaryFolder other;
    const auto store = std::exchange(environment["FLOWRUN_STORE"], other.path());
    ok(arguments);
    Json artifacts = tasks_by("artifacts");
    environment["FLOWRUN_STORE"] = store;
    return artifacts;
  }

  void replace(const fs::path& file, const std::string& before, const std::string& after) const {
    std::string text = read(file);
    ASSERT_THAT(text, HasSubstr(before));
    write(file, text.replace(text.find(before), before.size(), after));
  }
};

TEST_F(EditedFlow, RunsExactlyTheStepsThatReachAnEdit) {
  write("mine.cpp", read_file(CHECKOUT "/tests/flows/edits.cpp"));
  ok({"mine.cpp"});
  EXPECT_EQ(get("mine/1/same-counts/result"), 1);  // The link gave each variable its own place.
  write("mine.cpp", "#define EDITED\n// Every line moves.\n" + read("mine.cpp"));

  Words reached;
  std::map<std::string, std::string> reasons;
  for (const Json& task : json({"resume", "--dry-run"})) {
    reasons[task["task"]] = task["reason"];
    if (!task["task"].get<std::string>().starts_with("same")) reached.push_back(task["task"]);
  }
  EXPECT_EQ(reasons["helper"], "edits::gain changed");
  EXPECT_EQ(reasons["table"], "edits::weights changed");
  EXPECT_EQ(reasons["initialiser"], "a global's initialiser changed");

  const std::string said = ok({"resume"}).err;
  EXPECT_THAT(said.substr(0, said.find("mine/2 resumes")), HasSubstr("gain changed"));
  EXPECT_THAT(ran(), UnorderedElementsAreArray(reached));
  EXPECT_EQ(tasks_by("artifacts"), fresh_artifacts({"mine.cpp"}));

  ok({"mine.cpp"});
  EXPECT_EQ(tasks_by("origin")["same-cached"], "mine/1");
  EXPECT_EQ(json({"diff", "mine/1", "mine/2"})["code"].size(), reached.size() + 1)
      << "and the file";
}

/// A flow of random shape. Each of its steps adds up some atoms, which are what is edited.
class RandomFlow {
 public:
  explicit RandomFlow(unsigned seed) : random_(seed) {
    for (std::size_t atom = 0; atom < atom_forms.size(); ++atom)
      atoms_.push_back({.uses = atom >= first_function ? some_below(atom) : Numbers()});
    for (std::size_t step = 0; step < step_count; ++step)
      steps_.push_back({.uses = some_below(atoms_.size()), .parent = below(step + 1)});
  }

  static constexpr std::size_t step_count = 6;

  std::size_t below(std::size_t limit) { return random_() % limit; }

  /// Gives the steps that reach the edit, or follow one that does.
  std::set<std::string> edit() {
    std::set<std::size_t> atoms{below(atoms_.size())};
    ++atoms_[*atoms.begin()].value;
    comment_lines_ = below(5);
    const auto is_reached = [&](const Part& part) {
      return std::ranges::any_of(part.uses, [&](std::size_t atom) { return atoms.contains(atom); });
    };
    for (std::size_t atom = 0; atom < atoms_.size(); ++atom) {
      if (is_reached(atoms_[atom])) atoms.insert(atom);
    }
    std::set<std::string> steps;
    for (std::size_t step = 0; step < step_count; ++step) {
      if (is_reached(steps_[step]) || steps.contains(name(steps_[step].parent)))
        steps.insert(name(step));
    }
    return steps;
  }

  static std::string name(std::size_t step) { return fmt::format("s{}", step); }

  std::string source() const {
    std::string text = preamble;
    std::string wiring;
    for (std::size_t atom = 0; atom < atoms_.size(); ++atom) {
      text += std::string(comment_lines_, '\n');
      text += fmt::format(fmt::runtime(atom_forms.at(atom)), atom, sum_of(atoms_[atom])) + "\n";
    }
    for (std::size_t step = 0; step < step_count; ++step) {
      const std::size_t parent = steps_[step].parent;
      text += fmt::format("long s{}(Task& task, long x) {{ return work(task, x, {}); }}\n", step,
                          sum_of(steps_[step]));
      wiring += fmt::format("auto v{0} = flow.step(\"s{0}\", s{0})({1}).as(\"v\");\n", step,
                            parent == step ? "start" : fmt::format("v{}", parent));
    }
    return text + fmt::format(ending, wiring);
  }

 private:
  using Numbers = std::vector<std::size_t>;
  struct Part {
    Numbers uses{};
    /// For a step: the one whose result it takes, or itself for none.
    std::size_t parent = 0;
    int value = 1;
  };

  static constexpr std::size_t first_function = 5;
  static constexpr std::array atom_forms{
      "constexpr long c{0} = {1};\n#define A{0}(x) (x * c{0})",
      "long g{0} = {1};\n#define A{0}(x) (x + g{0})",
      "const std::vector<long> d{0}{{{1}, {1} * 2}};\n#define A{0}(x) (d{0}[x & 1])",
      "static const long t{0}[] = {{{1}, {1} + 5, {1} + 2, {1}}};\n#define A{0}(x) (t{0}[x & 3])",
      "#define A{0}(x) long(std::hash<std::string>()(\"text {1}\" + std::to_string(x)) % 9973)",
      "static long A{0}(long x) {{ return {1}; }}",
      "[[gnu::noinline]] long A{0}(long x) {{ return {1}; }}",
      "template <class T> T A{0}(T x) {{ return T(double({1}) * 1.5); }}",
      "long A{0}(long y) {{ return std::function([](long x) {{ return {1}; }})(y); }}"};

  // A step ends when SLOW says, and fails between two checkpoints when FAIL names it.
  static constexpr const char* preamble = R"(#include <thread>
#include <flowrun/flow.hpp>
using flowrun::Task;
long work(Task& task, long input, long gain) {
  auto [epoch, sum] = task.restore<std::pair<int, long>>().value_or(std::pair{0, input});
  while (epoch < 2) {
    task.checkpoint(std::pair{++epoch, sum = (sum * 31 + gain + task.seed() % 97) % 1000003});
    if (task.name() == std::getenv("FAIL")) throw std::runtime_error("as ordered");
  }
  return sum;
}
long prepare(int item) {
  if (item == std::atoi(std::getenv("SLOW"))) std::this_thread::sleep_for(std::chrono::milliseconds(100));
  return 7;
}
)";
  static constexpr const char* ending = R"(void wire(flowrun::Flow& flow) {{
  flow.foreach(flow.constant(std::vector{{0, 1, 1}}), [&](flowrun::Value<int> item) {{
    auto start = flow.step("prepare", prepare)(item).as("start");
    {}
  }});
}}
int main(int argc, char** argv) {{ return flowrun::main(argc, argv, "random", wire); }}
)";

  Numbers some_below(std::size_t limit) { return {below(limit), below(limit)}; }

  static std::string sum_of(const Part& part) {
    std::string sum = fmt::format("({}L", part.value * 1000);
    for (const std::size_t atom : part.uses) sum += fmt::format(" + A{}(x)", atom);
    return sum + ")";
  }

  std::mt19937 random_;
  std::vector<Part> atoms_;
  std::vector<Part> steps_;
  std::size_t comment_lines_ = 0;
};

class RandomEdits : public EditedFlow, public ::testing::WithParamInterface<unsigned> {};

TEST_P(RandomEdits, LeaveAResumedRunEqualToAFreshOneAndReuseWhatTheyDoNotReach) {
  RandomFlow flow(GetParam());
  const auto disturb = [&](bool fails) {
    environment["SLOW"] = std::to_string(flow.below(2));
    environment["FAIL"] =
        fails ? fmt::format("{}.{}", RandomFlow::name(flow.below(RandomFlow::step_count)),
                            flow.below(3))
              : "";
  };
  write("random.cpp", flow.source());
  for (int round = 0; round < 3; ++round) {
    disturb(true);
    expect(1, {"random.cpp", "--keep-going", "--seed", std::to_string(round)});
    const Json before = tasks_by("status");
    const std::set<std::string> reached = flow.edit();
    write("random.cpp", flow.source());
    SCOPED_TRACE(flow.source());

    disturb(false);
    ok({"resume"});
    for (const std::string& task : ran()) {
      EXPECT_TRUE(before[task] != "succeeded" || reached.contains(task.substr(0, task.find('.'))))
          << task << " ran for nothing";
    }
    disturb(false);
    EXPECT_EQ(tasks_by("artifacts"),
              fresh_artifacts({"random.cpp", "--seed", std::to_string(round)}));
  }
}

INSTANTIATE_TEST_SUITE_P(Slice, RandomEdits, ::testing::Values(1U));
INSTANTIATE_TEST_SUITE_P(Many, RandomEdits, ::testing::Range(2U, 12U));

using EditedMainJob = EditedFlow;

TEST_F(EditedMainJob, TrainsAgainForItsMomentumButNotForItsJoin) {
  if (!fs::exists(built_program("wide_net"))) GTEST_SKIP() << "this build has no libtorch";
  environment["FLOWRUN_DATA"] = variable("FLOWRUN_DATA").value_or(user_cache_folder() / "data");
  write("job.cpp", read_file(CHECKOUT "/flows/scale_tuning_gpu.cpp"));
  ok({"job.cpp", "--train-images", "400", "--test-images", "200"});

  replace("job.cpp", R"(<< "Best model)", R"(<< torch::tensor(accuracies) << "Best model)");
  EXPECT_THAT(ok({"resume"}).err, HasSubstr("pick_best changed"));
  EXPECT_THAT(ran(), ElementsAre("join", "end"));

  replace("job.cpp", ".momentum = 0.9", ".momentum = 0.8");
  ok({"resume"});
  EXPECT_THAT(ran(), ::testing::IsSupersetOf({"train.0", "train.1"}));
  EXPECT_THAT(ran(), Not(Contains("start")));
}

}  // namespace
}  // namespace flowrun::testing
