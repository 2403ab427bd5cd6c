// One store for many programs at once, on a local disk and on one that poses as NFS.

#include <poll.h>

#include "storage/ordeal.hpp"
#include "store/database.hpp"
#include "store/schema.hpp"

namespace flowrun::testing {
namespace {

class SharedStore : public Ordeal {
 public:
  void pose_as_nfs() {
    environment["LD_PRELOAD"] = this_program().parent_path() / "libnfs_stand_in.so";
  }
  Database open_catalog() const { return {path("store/catalog.sqlite"), catalog_migrations}; }
  std::string journal_mode() const {
    const auto mode = [](const Row& row) { return row.bytes("journal_mode"); };
    return open_catalog().rows("PRAGMA journal_mode", {}, mode).at(0);
  }

  void expect_runs_at_once_to_succeed() const {
    std::vector<std::unique_ptr<Started>> programs;
    for (int i = 0; i < 4; ++i) {
      programs.push_back(start(ordeal()));
      programs.push_back(start({"runs"}));
    }
    for (const auto& program : programs) EXPECT_EQ(program->wait().status, 0) << program->err();
    EXPECT_TRUE(has_unbroken_result());
    EXPECT_EQ(ok({"verify"}).out, "");
  }
};

TEST_F(SharedStore, OnNfsRunsAtOnceNeedNoSharedMemory) {
  pose_as_nfs();
  expect_runs_at_once_to_succeed();
  EXPECT_EQ(json({"runs"}).size(), 4);
  EXPECT_EQ(journal_mode(), "delete");
}

TEST_F(SharedStore, OneThatComesToNfsLeavesWalOnceNobodyHasItOpen) {
  ok(ordeal());
  EXPECT_EQ(journal_mode(), "wal");
  pose_as_nfs();
  {
    const Database on_the_server = open_catalog();
    EXPECT_THAT(expect(1, {"runs"}).err, HasSubstr("open on the machine that has the disk"));
  }
  expect_runs_at_once_to_succeed();
  EXPECT_EQ(json({"runs"}).size(), 5);
  EXPECT_EQ(journal_mode(), "delete");
}

TEST_F(SharedStore, OnNfsAListingThatNobodyReadsHoldsUpNoRun) {
  pose_as_nfs();
  ok(act(Words(40, "seed")));
  const Pipe pager = make_pipe();
  const int capacity = ::fcntl(pager.write_end.get(), F_SETPIPE_SZ, 1);
  ASSERT_GT(ok({"show", "--json"}).out.size(), capacity);
  Command listing = command({"show", "--json"});
  listing.descriptors[STDOUT_FILENO] = pager.write_end.get();
  Started stalled(listing);
  pollfd printed{.fd = pager.read_end.get(), .events = POLLIN, .revents = 0};
  ASSERT_EQ(::poll(&printed, 1, 120'000), 1);

  ok(ordeal());
  EXPECT_FALSE(stalled.process().wait_for(std::chrono::milliseconds(0)));
}

TEST_F(SharedStore, AQueryThatIsHeldOpenHoldsUpNoRun) {
  ok(ordeal());
  open_catalog().run("SELECT id FROM runs", {}, [&](const Row& /*row*/) { ok(ordeal()); });
  EXPECT_EQ(json({"runs"}).size(), 2);
}

TEST_F(SharedStore, OnNfsARunWaitsForAQueryThatIsHeldOpen) {
  pose_as_nfs();
  ok(ordeal());
  std::unique_ptr<Started> run;
  open_catalog().run("SELECT id FROM runs", {}, [&](const Row& /*row*/) {
    run = start(ordeal());
    EXPECT_TRUE(appears("store/catalog.sqlite-journal"));
  });
  ASSERT_TRUE(run);
  EXPECT_EQ(run->wait().status, 0) << run->err();
}

}  // namespace
}  // namespace flowrun::testing
