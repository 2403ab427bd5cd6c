#include <cstdlib>

#include "common/cli.hpp"

namespace flowrun::testing {
namespace {

using Output = Cli;

TEST_F(Output, PipedProgressIsPlainLinesOnStandardError) {
  const Finished finished = ok(act({"echo one; echo two >&2"}, {"--join", "echo three"}));
  EXPECT_EQ(finished.out, "[act.0] one\n[act.0] two\nthree\n");
  EXPECT_THAT(finished.err, HasSubstr("act.0 started\n"));
  EXPECT_THAT(finished.err, HasSubstr("act.0 succeeded in "));
  EXPECT_EQ(finished.err.find_first_of("\r\x1b"), std::string::npos);
}

TEST_F(Output, ATerminalShowsRateAndTimeLeft) {
  const Descriptor terminal(::posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
  ASSERT_EQ(::unlockpt(terminal.get()), 0);
  const Descriptor screen = open_file(::ptsname(terminal.get()), O_WRONLY | O_NOCTTY);
  Command run = command(act({"progress"}, {"--with", "timeout=2min"}));
  run.descriptors[STDERR_FILENO] = screen.get();
  run.environment["TERM"] = "xterm";
  Started started(run);

  std::string shown;
  std::array<char, 4096> buffer{};
  while (occurrences(shown, " left") == 0 && occurrences(shown, "Resume it") == 0)
    shown.append(buffer.data(), read_some(terminal.get(), buffer, "the terminal"));
  write("go");
  EXPECT_EQ(started.wait().status, 0);
  EXPECT_THAT(shown, ::testing::ContainsRegex("act.0 .*/100000 batches, [0-9.]+/s, .* left"));
}

TEST_F(Output, AnUnfinishedLineIsShownLive) {
  const auto run = start(act({std::string(R"(printf '10%%\r20%%'; )") + gate}));
  EXPECT_TRUE(eventually([&] { return run->out() == "[act.0] 10%\r[act.0] 20%"; }));
  write("go");
  run->wait();
  EXPECT_EQ(ok({"logs", "actions/1/act.0"}).out, "10%\r20%");
}

TEST_F(Output, AnyBytesAreStoredExactlyAndJsonStaysValid) {
  std::string bytes(256, '\0');
  std::iota(bytes.begin(), bytes.end(), '\0');
  write("bytes", bytes);
  EXPECT_EQ(Json::parse(expect(1, act({"cat bytes; false"}, {"--json"})).out)["status"], "failed");
  EXPECT_EQ(ok({"logs", "actions/1/act.0"}).out, bytes);
  EXPECT_THAT(json({"logs"})[0]["text"].get<std::string>(), HasSubstr("ABC"));
}

TEST_F(Output, AMillionLinesAndAnEndlessOneLeaveMemoryBounded) {
  const auto run = start(act({std::string("seq 1000000; head -c 200000000 /dev/zero; ") + gate}));
  ASSERT_TRUE(appears("started"));
  const std::string status = read_file("/proc/" + std::to_string(run->process().id()) + "/status");
  write("go");
  EXPECT_EQ(run->process().wait().code, 0);
  EXPECT_LT(std::stoi(status.substr(status.find("VmHWM:") + 6)), 100'000) << "KiB";
  EXPECT_EQ(ok({"logs", "actions/1/act.0"}).out.size(), 6'888'896 + 200'000'000);
}

TEST_F(Output, AReaderThatLeavesDoesNotEndTheRun) {
  Pipe pipe = make_pipe();
  pipe.read_end.close();
  Command run = command(act({"echo hello"}));
  run.descriptors[STDOUT_FILENO] = pipe.write_end.get();
  EXPECT_EQ(Started(run).wait().status, 0);
}

TEST_F(Output, DiagnosticsAreThereOnRequest) {
  EXPECT_THAT(ok({"diamond"}).err, Not(HasSubstr("with seed")));
  environment["FLOWRUN_LOG"] = "debug";
  EXPECT_THAT(ok({"diamond"}).err, HasSubstr("starting a with seed"));
}

}  // namespace
}  // namespace flowrun::testing
