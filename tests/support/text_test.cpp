#include <flowrun/support/text.hpp>
#include <flowrun/support/units.hpp>

#include "common/throws.hpp"

namespace flowrun {
namespace {

using namespace std::chrono_literals;

TEST(Units, DurationsAreRead) {
  EXPECT_EQ(parse_duration("90"), 90s);
  EXPECT_EQ(parse_duration("1.5s"), 1500ms);
  EXPECT_EQ(parse_duration("1h30m"), 90min);
  EXPECT_EQ(parse_duration("0.1ms"), 1ms) << "zero would mean no limit";
  for (const char* bad : {"", "soon", "-1", "1h30", "1e9d", "nan", "9999999d"})
    EXPECT_ERROR(parse_duration(bad), "is not a duration");
}

TEST(Units, SizesAreRead) {
  EXPECT_EQ(parse_size("512MiB"), 512U << 20);
  EXPECT_EQ(parse_size("1.5 g"), 3U << 29);
  EXPECT_EQ(parse_size("4GB"), 4'000'000'000);
  for (const char* bad : {"", "GiB", "-1G", "1G1M", "99999999TiB"})
    EXPECT_ERROR(parse_size(bad), "is not a size");
}

TEST(Units, RoundingCarriesIntoTheNextUnit) {
  EXPECT_EQ(format_duration(999.9ms), "1.0s");
  EXPECT_EQ(format_duration(59.99s), "1m00s");
  EXPECT_EQ(format_duration(3599.9s), "1h00m");
  EXPECT_EQ(format_size(1536), "1.5 KiB");
}

TEST(Text, OnlyACloseWordIsSuggested) {
  EXPECT_EQ(suggest("trian", {"train", "join"}), "; did you mean train?");
  EXPECT_EQ(suggest("zebra", {"train", "join"}), "; choose from train, join");
}

TEST(Text, OneLineIsSafeOnATerminalAndKeepsCharactersWhole) {
  EXPECT_EQ(one_line("a\x1b[2J\nb").find_first_of("\x1b\n"), std::string::npos);
  EXPECT_EQ(one_line("ééééééé", 5), "éé...");
}

TEST(Text, AQuotedWordStaysOneWord) {
  EXPECT_EQ(shell_quoted("flows/a.cpp"), "flows/a.cpp");
  EXPECT_EQ(shell_quoted("it's $HOME"), R"('it'\''s $HOME')");
  EXPECT_EQ(shell_quoted(""), "''");
}

TEST(Text, RandomNamesHaveTheirLengthAndDiffer) {
  EXPECT_THAT(random_name(12), ::testing::MatchesRegex("[0-9a-f]{12}"));
  EXPECT_EQ(random_name().size(), 32);
  EXPECT_NE(random_name(), random_name());
}

}  // namespace
}  // namespace flowrun
