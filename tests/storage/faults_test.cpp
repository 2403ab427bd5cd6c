// One failure at a write, sync or rename. The ordinary tests try a few places; tests/soak tries
// all.

#include <fcntl.h>

#include <cstring>
#include <numeric>

#include "storage/disk.hpp"
#include "storage/ordeal.hpp"

namespace flowrun::testing {
namespace {

class Faults : public Ordeal, public ::testing::WithParamInterface<const char*> {
 public:
  Finished with_fault(const Words& arguments, std::uint64_t at) const {
    write("counter", std::string(8, '\0'));
    Command faulty = command(arguments);
    faulty.environment.insert(
        {{"LD_PRELOAD", this_program().parent_path() / "libfault_injector.so"},
         {"FAULT_FOLDER", fs::canonical(work.path()) / "store"},
         {"FAULT_COUNTER", path("counter")},
         {"FAULT_AT", std::to_string(at)},
         {"FAULT", GetParam()}});
    return std::string_view(GetParam()).starts_with("power") ? until_power_cut(faulty)
                                                             : Started(faulty).wait();
  }

  /// If the command ends first, the power goes right after that.
  Finished until_power_cut(Command faulty) const {
    const TemporaryFolder records(work.path());
    const Disk disk(records.path());
    disk.keep_all(path("store"));
    if (fs::exists(path("store")))
      disk.keep(open_file(path("store/catalog.sqlite"), O_RDONLY).get());
    faulty.environment["FAULT_DISK"] = records.path();
    // Every process of the run inherits this end of the pipe, so the other tells when all are gone.
    Pipe alive = make_pipe();
    faulty.descriptors[30] = alive.write_end.get();
    const Finished finished = Started(faulty).wait();
    alive.write_end.close();
    char nothing = 0;
    read_some(alive.read_end.get(), {&nothing, 1}, "a pipe");

    disk.recover(path("store"), path("recovered"),
                 GetParam() == std::string_view("power_after_names"));
    fs::remove_all(path("store"));
    fs::rename(path("recovered"), path("store"));
    return finished;
  }

  /// Runs the command unharmed, to count its operations, and chooses among them.
  std::vector<std::uint64_t> places_in(const Words& arguments, std::size_t usually) const {
    EXPECT_EQ(with_fault(arguments, UINT64_MAX).status, 0);
    EXPECT_TRUE(has_unbroken_result());
    std::uint64_t count = 0;
    std::memcpy(&count, read("counter").data(), sizeof count);
    EXPECT_GT(count, usually);
    std::vector<std::uint64_t> places(count);
    std::iota(places.begin(), places.end(), 1);
    const std::uint64_t seed = setting("FLOWRUN_SOAK_SEED", 0) + Digest::of(GetParam()).prefix();
    std::ranges::shuffle(places, std::mt19937_64(seed));
    places.resize(std::min(count, setting("FLOWRUN_SOAK_FAULTS", usually)));
    fmt::print("{} at {} of {} places\n", GetParam(), places.size(), count);
    return places;
  }

  static void expect_cause_named(const Finished& finished) {
    const std::string_view fault = GetParam();
    EXPECT_TRUE(fault != "short" || finished.status == 0) << finished.err;
    if (finished.status == 0 || fault == "death" || fault.starts_with("power")) return;
    EXPECT_EQ(finished.status, 1) << finished.err;
    EXPECT_THAT(finished.err,
                ::testing::ContainsRegex(fault == "EIO" ? "Input/output error|disk I/O error"
                                                        : "No space left|disk is full"));
  }
};

TEST_P(Faults, InARunLoseNothing) {
  const Words arguments = ordeal({"--max-workers", "1"});
  for (const std::uint64_t place : places_in(arguments, 8)) {
    SCOPED_TRACE(fmt::format("at operation {}", place));
    fs::remove_all(path("store"));
    const Finished broken = with_fault(arguments, place);
    SCOPED_TRACE(broken.err);
    expect_cause_named(broken);
    expect_nothing_lost(broken);

    if (broken.status != 0) {
      const Finished resumed = ok(json({"runs"}).empty() ? arguments : Words{"resume"});
      for (const std::string& task : reported_by(broken))
        EXPECT_THAT(resumed.err, HasSubstr(task + " reused"));
    }
    ok({"gc"});
    EXPECT_TRUE(has_unbroken_result());
    EXPECT_THAT(files_under(path("store/scratch")), IsEmpty());
    if (HasFailure()) return;
  }
}

TEST_P(Faults, InABatchOfBlobsLoseNothing) {
  for (int i = 0; i < 100; ++i)
    write(fmt::format("folder/{}", i), noise(2000, static_cast<unsigned>(i)));
  const Words arguments = ordeal({"--folders", "folder"});
  std::vector<std::uint64_t> places = places_in(arguments, 2);
  places.resize(std::min<std::size_t>(places.size(), 30));  // Most of them are alike.
  ok({"verify"});
  for (const std::uint64_t place : places) {
    SCOPED_TRACE(fmt::format("at operation {}", place));
    fs::remove_all(path("store"));
    expect_nothing_lost(with_fault(arguments, place));
    ok(arguments);
    ok({"verify"});
    if (HasFailure()) return;
  }
}

TEST_P(Faults, InACollectionLoseNothing) {
  ok(ordeal({"--width", "3"}));
  ok({"resume", "--width", "2"});
  fs::rename(path("store"), path("original"));
  const auto restore = [&] {
    fs::remove_all(path("store"));
    fs::copy(path("original"), path("store"), fs::copy_options::recursive);
  };
  restore();
  const Words arguments{"gc", "--keep-last", "1"};
  const std::vector<std::uint64_t> places = places_in(arguments, 3);
  ok({"gc"});  // A power cut brings back what was removed last.
  const std::size_t needed = files_under(path("store/blobs")).size();
  for (const std::uint64_t place : places) {
    SCOPED_TRACE(fmt::format("at operation {}", place));
    restore();
    expect_cause_named(with_fault(arguments, place));
    ok({"verify"});
    ok(arguments);
    EXPECT_EQ(files_under(path("store/blobs")).size(), needed);
    EXPECT_TRUE(has_unbroken_result());
    EXPECT_EQ(ok({"logs", "ordeal/2/grow.0"}).out, "grown\n");
    if (HasFailure()) return;
  }
}

INSTANTIATE_TEST_SUITE_P(Storage, Faults,
                         ::testing::Values("ENOSPC", "full", "EIO", "short", "death", "power",
                                           "power_after_names"),
                         [](const auto& test) { return std::string(test.param); });

}  // namespace
}  // namespace flowrun::testing
