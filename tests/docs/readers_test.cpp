// A reader that found nothing, or let all pass, would make the other tests pass too.

#include <gmock/gmock.h>

#include "docs/help_text.hpp"
#include "docs/page.hpp"
#include "docs/shell_line.hpp"

namespace flowrun::testing {
namespace {

using ::testing::ElementsAre;

TEST(ManualReaders, FindBlocksLinksAndAnchors) {
  const Page page = Page::parse("a.md",
                                "## C++ and `gc`\nSee [b](b.md#c), `[](int)` and `x\\|y`.\n"
                                "<!-- exits with: 1 -->\n```console\n$ one \\\n two\n# out\n```\n");
  const Section* section = page.section("c-and-gc");
  ASSERT_NE(section, nullptr);
  EXPECT_THAT(section->link_targets(), ElementsAre("b.md#c"));
  EXPECT_THAT(section->code_spans(), ElementsAre("[](int)", "x|y"));
  const Block block = page.blocks().at(0);
  EXPECT_EQ(block.mark, "exits with: 1");
  EXPECT_EQ(block.place, "a.md:4");
  EXPECT_EQ(shell_lines(block).at(0).text, "one  two");
  EXPECT_THAT(shell_lines(block).at(0).output, ElementsAre("# out"));
}

TEST(ManualReaders, FindEachCallOfFlowrun) {
  EXPECT_THAT(flowrun_calls("A=b ./flowrun exec 'a|b' -- ls -l | ssh lab flowrun import - # --no"),
              ElementsAre(ElementsAre("exec", "'a|b'"), ElementsAre("import", "-")));
  EXPECT_THAT(flowrun_calls("cd flowrun; ls"), ElementsAre());
}

TEST(ManualReaders, ForgiveOnlyWhatVaries) {
  EXPECT_TRUE(is_as_shown({"a  5ms 3.4 MiB", "...", "d 14"}, "a 1.2s 12 MiB\nb\nc\nd 14\n"));
  EXPECT_FALSE(is_as_shown({"d 14"}, "d 15\n"));
  EXPECT_FALSE(is_as_shown({"a"}, "a\nb\n"));
  EXPECT_FALSE(is_as_shown({"...", "a"}, "a\nb\n"));
}

TEST(ManualReaders, TakeHelpApart) {
  const HelpText help = HelpText::parse(
      "Usage: flowrun a\n       flowrun b\n\nDoes it.\n\nOptions:\n  -o, --output FILE\n"
      "                Where\n      --all     Not --some\n");
  EXPECT_THAT(help.usage, ElementsAre("flowrun a", "flowrun b"));
  EXPECT_EQ(help.groups.at("Options").at("-o, --output FILE"), "Where");
  EXPECT_THAT(help.spellings(), ElementsAre("--all", "--output", "-o"));
}

}  // namespace
}  // namespace flowrun::testing
