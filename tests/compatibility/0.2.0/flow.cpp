// The flow that made the store beside it. It is frozen: every later release must compile it as it
// stands, and resume its runs.

#include <array>
#include <chrono>
#include <cmath>
#include <fstream>
#include <iostream>
#include <limits>
#include <map>
#include <numeric>
#include <set>
#include <stdexcept>

#include <flowrun/flow.hpp>
#include <flowrun/formats/safetensors.hpp>
#include <flowrun/report.hpp>

namespace {

/// Stored just as a libtorch tensor is.
struct Vector {
  std::vector<float> elements;
};

}  // namespace

template <>
struct flowrun::Codec<Vector> {
  static std::string type() { return "tensor"; }

  static Artifact save(ArtifactStore& store, const Vector& vector) {
    const auto& [elements] = vector;
    const TensorView view{
        .shape = {std::ssize(elements)},
        .bytes = {reinterpret_cast<const char*>(elements.data()), elements.size() * sizeof(float)}};
    const std::array tensors{NamedTensor{"tensor", view}};
    return store.put(
        {.type = type(), .format = std::string(formats::safetensors), .preview = view.describe()},
        [&](const ChunkHandler& out) { write_safetensors(tensors, out); });
  }

  static Vector load(ArtifactStore& store, const Artifact& artifact) {
    const auto payload = store.payload(store.envelope(artifact));
    const std::string_view bytes = read_safetensors(payload.bytes, "a vector").at(0).tensor.bytes;
    Vector vector{std::vector<float>(bytes.size() / sizeof(float))};
    bytes.copy(reinterpret_cast<char*>(vector.elements.data()), bytes.size());
    return vector;
  }
};

namespace {

using namespace std::chrono_literals;
using namespace flowrun::literals;
using flowrun::Directory;
using flowrun::File;
using flowrun::Task;
using flowrun::Value;
using Numbers = std::vector<int>;

enum class Shade : std::uint8_t { light, dark };

struct Schedule {
  double rate = 0.1;
  Numbers milestones{10, 20};

  void serialize(auto& archive) { archive(CEREAL_NVP(rate), CEREAL_NVP(milestones)); }
};

struct Assortment {
  static constexpr auto artifact_type = "assortment";

  std::optional<int> absent;
  std::variant<int, std::string> either = "right";
  std::tuple<bool, float, std::int64_t> triple{true, 0.5F, -5'000'000'000};
  std::map<std::string, double> extremes{{"tenth", 0.1},
                                         {"endless", std::numeric_limits<double>::infinity()}};
  std::map<int, std::string> names{{1, "één"}};
  std::set<std::uint16_t> ports{80, 443};
  std::array<std::uint8_t, 2> bytes{0, 255};
  flowrun::Seconds pause{1.5};
  Shade shade = Shade::dark;

  void serialize(auto& archive, std::uint32_t /*version*/) {
    archive(CEREAL_NVP(absent), CEREAL_NVP(either), CEREAL_NVP(triple), CEREAL_NVP(extremes),
            CEREAL_NVP(names), CEREAL_NVP(ports), CEREAL_NVP(bytes), CEREAL_NVP(pause), shade);
  }
};

struct Progress {
  int epoch = 0;
  Vector weights{{8, 16}};

  std::string preview() const { return "epoch " + std::to_string(epoch); }
  void serialize(auto& archive) { archive(CEREAL_NVP(epoch), CEREAL_NVP(weights)); }
};

Numbers below(int limit) {
  Numbers numbers(static_cast<std::size_t>(limit));
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

auto start(Task& task, const Schedule& schedule, const std::string& /*title*/) {
  std::cout << "The rate is " << schedule.rate << "\n";
  task.keep("seed", task.seed());
  task.keep("latin", std::string("caf\xE9"));
  task.keep("note", flowrun::report::Markdown{"**Kept** for good"});
  task.keep("table", flowrun::report::Table{.columns = {"name", "count"}, .rows = {{"a", 1}}});
  return std::tuple{Numbers{0, 2}, Assortment()};
}

Directory unpack(Task& task, const File& input) {
  std::filesystem::create_directories(task.scratch() / "empty");
  std::filesystem::create_directories(task.scratch() / "sub");
  std::ofstream(task.scratch() / "sub/copy.txt") << input.read();
  std::ofstream(task.scratch() / "large.txt") << std::string(65'537, 'x');
  std::filesystem::create_symlink("nowhere", task.scratch() / "link");
  return Directory(task.scratch());
}

File pick(const flowrun::Ref<Directory>& folder) { return File(folder->path() / "large.txt"); }

/// It breaks down after its second epoch, unless it began with a checkpoint.
std::tuple<Vector, int> train(Task& task, int epochs) {
  Progress state = task.restore<Progress>().value_or(Progress());
  const int first = state.epoch;
  std::cout << "Starting at epoch " << first << "\n";
  while (state.epoch < epochs) {
    for (float& weight : state.weights.elements) weight /= 2;
    task.metric("loss", state.weights.elements[0], ++state.epoch);
    task.progress(static_cast<std::uint64_t>(state.epoch), static_cast<std::uint64_t>(epochs));
    task.checkpoint(state);
    if (state.epoch == 2) throw std::runtime_error("the power went out");
  }
  return {state.weights, first};
}

double objective(flowrun::Trial& trial, double target) {
  const int depth = trial.integer("depth", 1, 3);
  const double scale = trial.real("scale", 2, 2, 0.5);
  trial.choice("method", {"plain"});
  trial.report(depth);
  if (trial.should_prune() || depth == 3) throw flowrun::Pruned();
  return scale * std::abs(depth - target);
}

/// Gives a gain, a cost, and a size that is constrained.
std::tuple<double, int, int> trade_off(flowrun::Trial& trial) {
  const int width = trial.integer("width", 1, 3);
  return {width, width * width, width};
}

std::string conclude(const std::vector<Numbers>& table, const std::string& arm, int doubled,
                     const flowrun::Outcome<int>& risked, const flowrun::Point& best,
                     const Vector& weights, int first_epoch) {
  return std::to_string(table.at(1).at(1)) + ", " + arm + ", " + std::to_string(doubled) + ", " +
         risked.error() + ", depth " + std::to_string(std::get<std::int64_t>(best.at("depth"))) +
         ", weight " + std::to_string(std::lround(weights.elements.at(1))) + " from epoch " +
         std::to_string(first_epoch);
}

void keepsake(flowrun::Flow& flow) {
  // Its preview is cut short.
  const auto title = flow.param("title", "Größe\t" + std::string(90, '.'), "What to call it");
  const auto [rows, assortment] =
      flow.step("start", start, {.version = 2, .environment = {{"REGION", "north"}}})(
              flow.param("schedule", Schedule()), title)
          .as("rows", "assortment");

  const auto input = flow.required<File>("input", "A text file");
  const auto folder = flow.step("unpack", unpack, {.cpus = 1, .memory = 512_MiB})(input).as("all");
  const auto large =
      flow.step("pick", pick, {.timeout = 10min, .grace = 5s, .same_seed = true})(folder).as(
          "large");
  const auto bytes = flow.command("count")("sh", "-c", R"(wc -c <"$1" >"$2")", "count", large,
                                           flowrun::Output<int>{"bytes.json"})
                         .as("bytes");

  const auto table = flow.foreach(rows, [&](Value<int> row) {
    return flow.foreach(flow.step("outer", below)(row).as("columns"), [&](Value<int> column) {
      return flow.step("inner", [](int a, int b) { return a * b; })(row, column).as("product");
    });
  });
  const auto arm = flow.switch_on(
      flow.choice("size", {"small", "large"}),
      flowrun::when(
          "small",
          [&] {
            return flow.step("exact", [] { return std::string("exact"); })().after(bytes).as("arm");
          }),
      flowrun::otherwise(
          [&] { return flow.step("rough", [] { return std::string("rough"); })().as("arm"); }));
  const auto doubled = flow.group("twice", [&] {
    return flow.loop(flow.constant(3), 2, [&](Value<int> number) {
      return flow.step("double", [](int n) { return 2 * n; }, {.cache = true})(number).as("number");
    });
  });
  const auto risked = flow.catching([&] {
    const auto risky = []() -> int { throw std::runtime_error("no luck"); };
    return flow.step("risky", risky, {.retries = 1, .backoff = 1ms})().as("luck");
  });
  const auto tidied = flow.step("tidy", [] {})().after(table);

  const auto [score, best] =
      flow.study("trial", objective, {.trials = 3, .sampler = "grid", .pruner = "none"},
                 {.max_parallel = 1})(2.0)
          .as("score", "parameters");
  flow.study("trade", trade_off,
             {.direction = "maximize gain, minimize cost",
              .trials = 3,
              .sampler = "grid",
              .constraints = "size <= 2"},
             {.max_parallel = 1})
      .front()
      .as("gain", "parameters", "cost", "size");
  const auto bulk =
      flow.step("bulk", [] { return std::string(70'000, 'b'); }, {.temporary = true})().as("text");
  flow.step("measure", [](const std::string& text) { return text.size(); })(bulk).as("length");
  const auto [weights, first_epoch] =
      flow.step("train", train)(flow.param("epochs", 4)).after(tidied).as("weights", "first-epoch");
  flow.step("end", conclude)(table, arm, doubled, risked, best, weights, first_epoch).as("summary");
}

}  // namespace

int main(int argc, char** argv) { return flowrun::main(argc, argv, "keepsake", keepsake); }
