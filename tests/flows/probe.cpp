// Flows that misbehave to order. The variable PROBE says which one this program is.

#include <unistd.h>

#include <cmath>
#include <csignal>
#include <fstream>
#include <iostream>
#include <map>
#include <thread>

#include <flowrun/flow.hpp>
#include <flowrun/support/linux.hpp>
#include <flowrun/support/process.hpp>

namespace flowrun::testing {
namespace {

using namespace std::chrono_literals;
using Words = std::vector<std::string>;

[[noreturn]] void ignore_signals_forever() {
  sigset_t all;
  sigfillset(&all);
  ::sigprocmask(SIG_BLOCK, &all, nullptr);
  while (true) ::pause();
}

std::string act(Task& task, const std::string& action);

std::string save_when_stopped(Task& task, const std::string& first_action) {
  if (task.restore<bool>()) return "restored";
  task.stopping();
  try {
    act(task, first_action);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the signal may reach the script too
  }
  while (!task.stopping()) std::this_thread::sleep_for(10ms);
  task.checkpoint(true);
  return "half done";
}

std::string save_often(Task& task, const std::string& next_action) {
  for (char round = 'a'; round < 'k'; ++round)
    task.checkpoint(task.name() + std::string(1_MiB, round));
  return act(task, next_action);
}

std::string restore_twice(Task& task) {
  task.checkpoint(true);
  for (const double value : {1, 2}) {
    task.metric("loss", value);
    task.restore<bool>();
  }
  return "restored";
}

/// Does what a keyword says, or else runs a shell script.
std::string act(Task& task, const std::string& action) {
  if (action == "throw") throw Error("as ordered");
  if (action == "leak") throw Error("the password is " + variable("PASSWORD").value());
  if (action == "exit") ::_exit(3);
  if (action == "crash") std::raise(SIGSEGV);
  if (action == "hang") ignore_signals_forever();
  if (action.starts_with("garble")) {
    const std::string frame("\x02\0\0\0\0\0\0\0\xff\xff", 10);
    write_all(3, action == "garble a frame" ? frame : "no size at all", "the channel");
    ignore_signals_forever();
  }
  if (action == "seed") return std::to_string(task.seed());
  if (action == "device") return task.device();
  if (action == "hoard") {
    const std::string hoard(100_MiB, 'x');
    std::this_thread::sleep_for(task.attempt() == 1 ? 1min : 500ms);
    return hoard.substr(hoard.size() - 1);
  }
  if (action == "libraries") {
    const int supervisor = examine_process(::getppid()).value().parent;
    return read_file("/proc/self/maps") +
           read_file("/proc/" + std::to_string(supervisor) + "/maps");
  }
  if (action.starts_with("checkpoint; ")) {
    if (const auto state = task.restore<std::string>())
      return "restored " + std::to_string(state->size());
    task.checkpoint(std::string(1_MiB, 'x'));
    return act(task, action.substr(action.find(' ') + 1));
  }
  if (action.starts_with("checkpoints; "))
    return save_often(task, action.substr(action.find(' ') + 1));
  if (action.starts_with("save when stopped; "))
    return save_when_stopped(task, action.substr(action.find(';') + 2));
  if (action == "restore twice") return restore_twice(task);
  if (action == "return the password") return "it is " + variable("PASSWORD").value();
  if (action == "progress") {
    for (std::uint64_t done = 0; !fs::exists("go"); ++done) {
      task.progress(done, 100'000, "batches");
      std::this_thread::sleep_for(10ms);
    }
    return action;
  }
  const ExitStatus status =
      Process({.arguments = {"sh", "-c", action}, .environment = {{"TASK", task.name()}}}).wait();
  if (!status.ok()) throw Error("the script " + status.describe());
  return action;
}

Words join(Task& task, const Words& results, const std::string& action) {
  act(task, action);
  return results;
}

void actions(Flow& flow) {
  auto results = flow.foreach(flow.required<Words>("actions"), [&](Value<std::string> action) {
    return flow.step("act", act)(action).as("result");
  });
  flow.step("join", join)(results, flow.param("join", "true")).as("results");
}

/// Stands for a flow that its author edits: EDIT adds a parameter and renames a step.
void edited(Flow& flow) {
  const bool is_edited = variable("EDIT").has_value();
  auto first = flow.step("first", act)("true").as("result");
  auto second = flow.step(is_edited ? "renamed" : "second", act)(first).as("result");
  flow.step("third", act)(second).as("result");
  if (is_edited) flow.step("added", act)(flow.param("extra", ":")).as("result");
}

void scripted(Flow& flow) {
  const auto prepared = flow.command("prepare")("sh", "prepare.sh");
  flow.step("use", act)("true").after(prepared);
  flow.command("other")("true");
}

/// Gives the script a folder and a file to write.
void command(Flow& flow) {
  flow.command("work")("sh", "-c", flow.required<std::string>("script"), "sh",
                       Output<Directory>{"out"}, Output<int>{"count.json"})
      .as("folder", "count");
}

std::vector<std::string> make_large_items(unsigned count, unsigned mebibytes) {
  std::vector<std::string> items;
  items.reserve(count);
  for (unsigned index = 0; index < count; ++index)
    items.emplace_back(mebibytes * 1_MiB, static_cast<char>('0' + index));
  return items;
}

char last_of(const std::string& item) { return item.back(); }

void large_items(Flow& flow) {
  auto items = flow.step("start", make_large_items)(64U, 16U).as("items");
  flow.foreach(items, [&](Value<std::string> item) { flow.step("read", last_of)(item); });
}

/// Each item becomes a blob of its own when the list is split.
void long_list(Flow& flow) {
  const auto make = [] {
    Words items(5000, std::string(2000, 'x'));
    for (int number = 0; std::string& item : items) item += std::to_string(number++);
    return items;
  };
  flow.foreach(flow.step("start", make)().as("items"),
               [&](Value<std::string> item) { flow.step("read", last_of)(item); });
}

/// A fork would lose the thread, as it would CUDA's.
void threaded(Flow& flow) {
  static std::atomic<int> ticks = 0;
  std::thread([] {
    for (;; ++ticks) std::this_thread::sleep_for(1ms);
  }).detach();
  const auto await_tick = [] {
    for (const int seen = ticks; ticks == seen;) std::this_thread::yield();
  };
  flow.step("tick", await_tick, {.timeout = 1min})();
}

void miswired(Flow& flow) {
  Value<std::string> escaped;
  flow.foreach(flow.param("seed", Words{}), [&](Value<std::string> item) { escaped = item; });
  flow.step("twin", act)(escaped);
  flow.step("twin", act, {.retries = -1})(Value<std::string>());
}

/// Runs the script in the middle of each trial, after it has asked for `x`.
double parabola(Trial& trial, const std::string& script, double centre) {
  const double x = trial.real("x", -5, 5);
  act(trial, script);
  const double score = std::pow(x - centre, 2) + trial.integer("offset", 0, 3);
  for (int step = 0; step < 3; ++step) {
    trial.report(score + 2 - step);
    if (trial.should_prune()) throw Pruned();
  }
  return score;
}

void studies(Flow& flow) {
  const auto script = flow.param("script", "device");
  const StudyOptions search{.trials = flow.param("trials", 20),
                            .time = flow.param("time", Seconds()),
                            .sampler = flow.param("sampler", "auto")};
  auto scores = flow.foreach(flow.param("centres", std::vector{1.0}), [&](Value<double> centre) {
    return flow.catching([&] {
      return std::get<0>(flow.study("trial", parabola, search)(script, centre).as("score", "best"));
    });
  });
  const auto explain = [](const std::vector<Outcome<double>>& outcomes) {
    return outcomes[0].error();
  };
  flow.step("join", explain)(scores).as("error");
}

void unmatched(Flow& flow) {
  flow.switch_on(flow.param("colour", "blue"), when("red", [&] { flow.step("red", act)("true"); }));
}

}  // namespace
}  // namespace flowrun::testing

int main(int argc, char** argv) {
  using namespace flowrun::testing;
  const std::map<std::string, void (*)(flowrun::Flow&)> flows{
      {"actions", actions},     {"edited", edited},     {"large_items", large_items},
      {"threaded", threaded},   {"miswired", miswired}, {"studies", studies},
      {"unmatched", unmatched}, {"scripted", scripted}, {"command", command},
      {"long_list", long_list}};
  const std::string name = flowrun::variable("PROBE").value_or("actions");
  return flowrun::main(argc, argv, name, flows.at(name));
}
