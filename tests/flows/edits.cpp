// A flow before and after many edits at once. With EDITED, each step gives another result or type,
// but for those whose names start with "same".

#include <source_location>

#include <flowrun/flow.hpp>

#ifdef EDITED
#define EDIT(before, after) after
#else
#define EDIT(before, after) before
#endif

namespace edits {

// NOLINTBEGIN: it has every kind of global on purpose
int weights[] = {1, EDIT(2, 3)};
int other_weights[] = {4, 5};
const char* names[] = {"first", EDIT("second", "latter")};
const char* other_names[] = {"first", "last"};
thread_local int per_thread = EDIT(1, 2);
thread_local int first_count = 0;
thread_local int second_count = 0;
const std::vector<int> rates{1, EDIT(2, 3)};
int set_in_main = 0;
int set_in_step = 0;

[[gnu::noinline]] int other_count() { return 10 * second_count; }
[[gnu::noinline]] int gain(int n) { return n * EDIT(2, 3); }
[[gnu::noinline]] int& singleton() {
  static int value = 0;
  return value;
}
static std::string shared(int n) { return std::string(static_cast<std::size_t>(n), 'x') + "!"; }
int (*callbacks[])(int) = {nullptr, gain};

struct Shape {
  virtual ~Shape() = default;
  virtual int corners() const { return EDIT(3, 4); }
};
[[gnu::noinline]] int corners_of(const Shape& shape) { return shape.corners(); }

struct Score {
  EDIT(int, double) value = 0;
  void serialize(auto& archive) { archive(CEREAL_NVP(value)); }
};
struct Unnamed {
  double loss = 0.25;
  double accuracy = 0.75;
  void serialize(auto& archive) { archive(EDIT(loss, accuracy), EDIT(accuracy, loss)); }
};
enum class Optimizer { EDIT(sgd, none), EDIT(adam, sgd), EDIT(last, adam) };

[[gnu::noinline]] void refuse() { throw std::range_error("refused"); }
[[gnu::noinline]] std::string file_of(const std::source_location& place) {
  return place.file_name();
}

int catcher(int /*one*/) try {
  refuse();
  return 0;
} catch (const EDIT(std::range_error, std::domain_error) &) {
  return 1;
} catch (...) {
  return 2;
}

int local_array(int one) {
  int numbers[100] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, EDIT(18, 19)};
  numbers[one] += 1;
  return numbers[16 + one];
}

void wire(flowrun::Flow& flow) {
  const auto one = flow.param("one", 1);
  const auto add = [&](const char* name, auto function) { return flow.step(name, function)(one); };
  if (EDIT(false, true)) add("added", [](int n) { return shared(n); });

  add("helper", [](int n) { return gain(n) + 1; });
  add("number", [](int n) { return n * EDIT(0.9, 0.8); });
  add("text", [](int n) { return shared(n) + EDIT("old", "new"); });
  add("table", [](int n) { return weights[n]; });
  add("texts", [](int n) { return std::string(names[n]); });
  add("thread", [](int n) { return per_thread += n; });
  add("initialiser", [](int n) { return rates.at(static_cast<std::size_t>(n)); });
  add("main", [](int n) { return set_in_main + n; });
  add("singleton", [](int n) { return singleton() + n; });
  add("callback", [](int n) { return callbacks[n](n); });
  add("virtual", [](int n) { return corners_of(Shape()) + n; });
  add("field", [](int /*n*/) { return Score(); });
  add("order", [](int /*n*/) { return Unnamed(); });
  add("enum", [](int /*n*/) { return Optimizer::adam; });
  add("catch", catcher);
  add("array", local_array);
  const auto effect = add("effect", [](int n) { set_in_step = n + EDIT(1, 2); });
  add("follower", [](int n) { return n; }).after(effect);

  add("same-number", [](int n) { return n * 0.7; });
  add("same-text", [](int n) { return shared(n) + "old"; });
  add("same-table", [](int n) { return other_weights[n]; });
  add("same-texts", [](int n) { return std::string(other_names[n]); });
  add("same-counts", [](int n) {
    first_count += n;
    return other_count() + first_count;
  });
  add("same-global", [](int n) { return set_in_step + n; });
  add("same-place", [](int /*n*/) { return file_of(std::source_location::current()); });
  add("same-list", [](int n) { return std::map<std::string, std::vector<int>>{{"a", {n, 2}}}; });
  flow.step("same-cached", shared, {.cache = true})(one);
}
// NOLINTEND

}  // namespace edits

int main(int argc, char** argv) {
  edits::set_in_main = EDIT(1, 2);
  edits::singleton() = EDIT(1, 2);
  return flowrun::main(argc, argv, "mine", edits::wire);
}
