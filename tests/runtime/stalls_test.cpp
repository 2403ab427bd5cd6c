// Runs beside things that do not answer: a reader, a lock, a worker that talks nonsense.

#include <sys/file.h>

#include <csignal>

#include <flowrun/support/linux.hpp>

#include "common/cli.hpp"
#include "store/catalog.hpp"
#include "store/schema.hpp"

namespace flowrun::testing {
namespace {

class Stalls : public Cli {
 public:
  /// Its standard output goes to `pipe`, which nobody reads yet.
  std::unique_ptr<Started> start_piped(const Words& arguments, bool with_errors = false) {
    Command piped = command(arguments);
    piped.descriptors[STDOUT_FILENO] = pipe.write_end.get();
    if (with_errors) piped.descriptors[STDERR_FILENO] = pipe.write_end.get();
    auto started = std::make_unique<Started>(piped);
    pipe.write_end.close();
    return started;
  }

  std::string read_pipe() const {
    std::string all;
    std::array<char, 1 << 16> buffer{};
    while (const std::size_t count = read_some(pipe.read_end.get(), buffer, "the pipe"))
      all.append(buffer.data(), count);
    return all;
  }

  [[nodiscard]] bool reaches(const std::string& status) const {
    return eventually(
        [&] { return flowrun({"runs", "--status", status}).out.find("/1") != std::string::npos; });
  }

  [[nodiscard]] static bool says(const Started& process, const std::string& text) {
    return eventually([&] { return process.err().find(text) != std::string::npos; });
  }

  Pipe pipe = make_pipe();
};

TEST_F(Stalls, ARunWhoseOutputNobodyReadsIsRecordedAndCancelled) {
  const auto run = start_piped(act({std::string("seq 500000; ") + gate}), true);
  ASSERT_TRUE(appears("started"));
  EXPECT_EQ(tasks_by("status")["act.0"], "running");
  ok({"cancel", "actions/1"});
  EXPECT_EQ(run->wait().status, 130);
}

TEST_F(Stalls, ARunEndsWithoutItsReaderWhoThenGetsEverything) {
  const auto run = start_piped(act({"yes | head -c 4000000"}));
  ASSERT_TRUE(reaches("succeeded"));
  EXPECT_EQ(occurrences(read_pipe(), "y\n"), 2'000'000);
  EXPECT_EQ(run->wait().status, 0);
}

TEST_F(Stalls, OutputBeyondTheBacklogIsOnlyInTheLog) {
  const auto run = start_piped(act({"head -c 50000000 /dev/zero"}));
  ASSERT_TRUE(reaches("succeeded"));
  EXPECT_NE(read_pipe().find("of output was not read in time; see flowrun logs actions/1"),
            std::string::npos);
  EXPECT_EQ(ok({"logs", "actions/1/act.0"}).out.size(), 50'000'000);
}

TEST_F(Stalls, ACommandWaitsForItsReaderAndLosesNoByte) {
  const auto run =
      start_piped({"exec", "--", "sh", "-c", "head -c 50000000 /dev/zero; touch done"});
  ASSERT_TRUE(reaches("running"));
  EXPECT_FALSE(run->process().wait_for(std::chrono::seconds(2)));
  EXPECT_FALSE(fs::exists(path("done")));
  EXPECT_EQ(read_pipe().size(), 50'000'000);
  EXPECT_EQ(run->wait().status, 0);
}

TEST_F(Stalls, ACommandThatWaitsForItsReaderEndsOnSigterm) {
  const auto run = start_piped({"exec", "--", "sh", "-c", "touch started; exec yes"});
  ASSERT_TRUE(appears("started"));
  run->process().send_signal(SIGTERM);
  EXPECT_EQ(run->wait().status, 130);
  EXPECT_EQ(json({"show"})["status"], "cancelled");
}

TEST_F(Stalls, ACommandWhoseOutputCannotBeWrittenDoesNotExitAsIfItWas) {
  const Descriptor full = open_file("/dev/full", O_WRONLY);
  Command exec = command({"exec", "--", "echo", "result"});
  exec.descriptors[STDOUT_FILENO] = full.get();
  const Finished finished = Started(exec).wait();
  EXPECT_EQ(finished.status, 128 + SIGPIPE);
  EXPECT_THAT(finished.err, HasSubstr("cannot write standard output"));
}

TEST_F(Stalls, ACtrlCThatAlsoEndsTheReaderLeavesACommandItsGrace) {
  const std::string script =
      "trap 'echo saving; sleep 1; touch saved; exit' TERM; "
      "touch started; while :; do sleep 0.01; done";
  const auto run = start_piped({"exec", "--", "sh", "-c", script});
  ASSERT_TRUE(appears("started"));
  pipe.read_end.close();
  run->process().send_signal(SIGINT);
  EXPECT_EQ(run->wait().status, 130);
  EXPECT_TRUE(fs::exists(path("saved")));
}

TEST_F(Stalls, AWaitForTheCatalogNamesItsHolderAndEndsOnSigterm) {
  ok(act({"true"}));
  Database holder(path("store/catalog.sqlite"), catalog_migrations);
  holder.run("BEGIN IMMEDIATE", {});
  const auto run = start(act({"true"}));
  ASSERT_TRUE(says(*run, "catalog.sqlite, held by process " + std::to_string(::getpid())))
      << run->err();
  run->process().send_signal(SIGTERM);
  EXPECT_EQ(run->wait().status, 130);
}

TEST_F(Stalls, TasksGoOnWhileTheCatalogIsLocked) {
  const auto run = start(act({gate, "touch second"}, {"--max-workers", "1"}));
  ASSERT_TRUE(appears("started"));
  Database holder(path("store/catalog.sqlite"), catalog_migrations);
  holder.transaction([&] {
    write("go");
    EXPECT_TRUE(appears("second"));
    EXPECT_TRUE(says(*run, "waiting for the catalog"));
  });
  EXPECT_EQ(run->wait().status, 0);
}

TEST_F(Stalls, CtrlZTakesEffectAfterAWrite) {
  const int child = ::fork();
  if (child == 0) {
    ::setpgid(0, 0);  // The kernel suspends no group that has lost its shell.
    std::signal(SIGTSTP, SIG_DFL);
    Database database(path("catalog.sqlite"), catalog_migrations);
    database.transaction([&] {
      std::raise(SIGTSTP);
      database.run("INSERT INTO flows VALUES ('written', 1)", {});
    });
    ::_exit(0);
  }
  EXPECT_TRUE(eventually([&] { return examine_process(child)->is_suspended; }));
  EXPECT_EQ(holder_of_lock(path("catalog.sqlite-shm")), std::nullopt);
  Database database(path("catalog.sqlite"), catalog_migrations);
  EXPECT_THAT(
      database.rows("SELECT name FROM flows", {}, [](const Row& row) { return row.bytes("name"); }),
      ElementsAre("written"));
  ::kill(child, SIGKILL);
}

TEST_F(Stalls, ARunIsCancelledWhileTheGpuLeasesAreLocked) {
  environment["FLOWRUN_GPUS"] = "0";
  fs::create_directory(path("leases"));
  const Descriptor leases = open_file(path("leases"), O_RDONLY);
  ASSERT_EQ(::flock(leases.get(), LOCK_EX), 0);
  const auto run = start(act({"true"}, {"--with", "act.gpus=1"}));
  ASSERT_TRUE(says(*run, "behind process " + std::to_string(::getpid()))) << run->err();
  ok({"cancel", "actions/1"});
}

TEST_F(Stalls, OfTwoResumesAtOnceOneIsRefused) {
  const auto crashing = start(act({std::string("echo x >>starts; ") + gate}));
  ASSERT_TRUE(appears("started"));
  crashing->process().send_signal(SIGKILL);
  crashing->wait();
  const std::array resumes{start({"resume", "actions/1"}), start({"resume", "actions/1"})};
  ASSERT_TRUE(eventually([&] {
    return occurrences(resumes[0]->err() + resumes[1]->err(), "actions/2 is already") == 1;
  }));
  ASSERT_TRUE(eventually([&] { return read("starts") == "x\nx\n"; }));
  write("go");
  EXPECT_THAT((std::set{resumes[0]->wait().status, resumes[1]->wait().status}), ElementsAre(0, 2));
  EXPECT_EQ(read("starts"), "x\nx\n");
}

TEST_F(Stalls, AMalformedFrameEndsOnlyThatAttempt) {
  for (const char* action : {"garble a size", "garble a frame"}) {
    const Finished finished = expect(
        1, act({action, "true"}, {"--keep-going", "--with", "retries=1", "--with", "backoff=0s"}));
    EXPECT_THAT(finished.err,
                HasSubstr("after 2 attempts: act.0 sent flowrun a malformed message"));
    EXPECT_EQ(tasks_by("status")["act.1"], "succeeded");
  }
}

}  // namespace
}  // namespace flowrun::testing
