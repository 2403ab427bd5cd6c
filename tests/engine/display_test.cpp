// What stands between a task's output and the user's eyes.

#include <gmock/gmock.h>

#include "running/output.hpp"
#include "store/logs.hpp"

namespace flowrun::cli {
namespace {

using namespace std::chrono_literals;

TEST(Redactor, HidesASecretWhereverTheStreamIsCut) {
  const std::string text = "a sesame, sesesame and sesa";
  for (std::size_t cut = 0; cut <= text.size(); ++cut) {
    Redactor redactor(Secrets{{{"A", "sesame"}, {"B", ""}}});
    std::string shown = redactor.feed(text.substr(0, cut));
    shown += redactor.finish(text.substr(cut));
    EXPECT_EQ(shown, "a ***, se*** and sesa") << cut;
  }
}

TEST(OutputRelay, KeepsTheLinesOfTasksApart) {
  std::string shown;
  OutputRelay relay([&](std::string_view bytes) { shown += bytes; });
  relay.add("a", "[a] ", "one ");
  relay.add("b", "[b] ", "two\nthree");
  relay.add("a", "[a] ", "line\n");
  relay.release("b");
  relay.add("a", "[a] ", "four\n");
  EXPECT_EQ(shown, "[b] two\n[a] one line\n[b] three\n[a] four\n");
}

TEST(LastLines, AreAsATerminalLeftThem) {
  const TemporaryFolder folder;
  write_file(folder.path() / "log", "first\n10%\r99%\nlast\r\n");
  EXPECT_THAT(last_lines(folder.path() / "log", 2), ::testing::ElementsAre("99%", "last"));
  EXPECT_THAT(last_lines(folder.path() / "none", 2), ::testing::IsEmpty());
}

TEST(ProgressMeter, WorkFromBeforeACheckpointDoesNotCountInTheRate) {
  ProgressMeter meter;
  const ProgressMeter::Time start;
  meter.update({400, 1000, "batches"}, start);
  meter.update({500, 1000, "batches"}, start + 2s);
  EXPECT_EQ(meter.describe(true), "[########--------] 50% 500/1000 batches, 50/s, 10.0s left");
}

}  // namespace
}  // namespace flowrun::cli
