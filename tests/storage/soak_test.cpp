// Kills coordinators and workers at random, while `gc` runs beside them. tests/soak does it longer.

#include <unistd.h>

#include <flowrun/support/linux.hpp>

#include "storage/ordeal.hpp"

namespace flowrun::testing {
namespace {

bool descends_from(int process, int ancestor) {
  const std::optional<ProcessFacts> facts = examine_process(process);
  return facts && !facts->is_zombie &&
         (facts->parent == ancestor || descends_from(facts->parent, ancestor));
}

class Soak : public Ordeal {
 public:
  /// False if the run had ended by then.
  bool kill_one_of(Started& run, std::chrono::milliseconds after) {
    if (run.process().wait_for(after)) return false;
    std::vector<int> workers = descendants(::getpid());
    std::erase_if(workers,
                  [&](int process) { return !descends_from(process, run.process().id()); });
    if (workers.empty() || random() % 2 == 0) {
      run.process().send_signal(SIGKILL);
      return true;
    }
    return ::kill(workers[random() % workers.size()], SIGKILL) == 0;
  }

  /// So that the next run stores bytes that are there already, as garbage.
  void remove_all_runs() const {
    Words arguments{"rm"};
    for (const Json& run : json({"runs"})) arguments.push_back(run["run"]);
    ok(arguments);
  }

  std::mt19937_64 random{setting("FLOWRUN_SOAK_SEED", 0)};
};

TEST_F(Soak, RandomKillsLoseNothing) {
  using namespace std::chrono;
  const Words fresh = ordeal({"--width", "4", "--pause", "5", "--max-workers", "3"});
  const auto began = steady_clock::now();
  ok(fresh);
  const auto span = static_cast<std::uint64_t>((steady_clock::now() - began) / 1ms);
  remove_all_runs();

  const std::uint64_t wanted = setting("FLOWRUN_SOAK_KILLS", 20);
  std::uint64_t finished = 0;
  std::uint64_t kills = 0;
  while (kills < wanted && !HasFailure()) {
    const auto run = start(json({"runs"}).empty() ? fresh : Words{"resume"});
    const auto collection = start({"gc"});
    if (kill_one_of(*run, milliseconds(random() % span))) ++kills;
    const Finished ended = run->wait();
    SCOPED_TRACE(fmt::format("after {} kills:\n{}", kills, ended.err));
    EXPECT_EQ(collection->wait().status, 0) << collection->err();
    EXPECT_TRUE(ended.status >= 0 || ended.status == -SIGKILL) << ended.status;
    EXPECT_THAT(ended.err, Not(HasSubstr("the stored file")));
    expect_nothing_lost(ended);
    if (ended.status != 0) continue;
    EXPECT_TRUE(has_unbroken_result(4));
    ++finished;
    remove_all_runs();
  }
  ok(json({"runs"}).empty() ? fresh : Words{"resume"});
  EXPECT_TRUE(has_unbroken_result(4));
  fmt::print("{} kills; {} runs came to their end\n", kills, finished + 1);
}

}  // namespace
}  // namespace flowrun::testing
