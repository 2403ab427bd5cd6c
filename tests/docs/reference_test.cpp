#include "docs/shell_line.hpp"
#include "docs/walk.hpp"

namespace flowrun::testing {
namespace {

using Names = std::set<std::string>;
using ::testing::Contains;
using ::testing::UnorderedElementsAreArray;

Names options_in(const Section& section) {
  Names terms;
  for (const std::string& cell : captures(section.prose, R"(\n\| (`-[^`]+`) \|)"))
    terms.insert(Section{"", cell}.code_spans()[0]);
  return terms;
}

class Reference : public Walk {
 public:
  /// The options in a command's own table, and in the shared ones that it links to.
  Names documented_options(const Section& section) const {
    Names terms = options_in(section);
    for (const std::string& target : section.link_targets()) {
      if (target.starts_with('#') && target.ends_with("-options"))
        terms.merge(options_in(*page.section(target.substr(1))));
    }
    terms.insert("-h, --help");
    return terms;
  }

  const Page page = Page::read("docs/commands.md");
  const Names commands = help("").terms();
};

TEST_F(Reference, HasExactlyTheCommands) {
  Names described;
  for (const Section& section : page.sections) {
    if (section.heading.starts_with('`')) described.insert(section.anchor());
  }
  EXPECT_GT(commands.size(), 30);
  EXPECT_THAT(described, UnorderedElementsAreArray(commands));
  for (const std::string& command : commands)
    EXPECT_THAT(page.section("commands")->link_targets(), Contains("#" + command));
}

TEST_F(Reference, HasEachCommandsUsageOptionsAndAnExample) {
  for (const std::string& command : commands) {
    SCOPED_TRACE(command);
    const Section* section = page.section(command);
    ASSERT_TRUE(section && !section->blocks.empty());
    const HelpText text = help(command);
    EXPECT_EQ(section->blocks[0].lines, text.usage);

    Names options = text.terms();
    std::erase_if(options, [](const std::string& term) { return !term.starts_with('-'); });
    EXPECT_THAT(documented_options(*section), UnorderedElementsAreArray(options));

    std::string examples;
    for (const Block& block : section->blocks) {
      for (const ShellLine& line : shell_lines(block)) examples += line.text + "\n";
    }
    EXPECT_THAT(examples, HasSubstr("flowrun " + command));
  }
}

TEST_F(Reference, ItsExamplesRun) {
  write("environment.yml", "dependencies: [python]\n");
  follow(page);
}

TEST_F(Reference, EveryTermOfTheHelpIsExplainedAndKeepsItsShortForm) {
  std::map<std::string, Names> short_forms;
  for (const std::string& command : commands) {
    for (const auto& [heading, entries] : help(command).groups) {
      for (const auto& [term, meaning] : entries) {
        EXPECT_NE(meaning, "") << command << " " << term;
        for (const std::string& name : captures(term, R"((--[\w-]+))"))
          short_forms[name].insert(term.substr(0, term.find(name)));
      }
    }
  }
  EXPECT_EQ(short_forms["--output"], Names{"-o, "});
  for (const auto& [name, forms] : short_forms) EXPECT_EQ(forms.size(), 1) << name;
}

TEST_F(Reference, HelpIsAlsoACommand) {
  EXPECT_EQ(ok({"help", "gc"}).out, ok({"gc", "--help"}).out);
  EXPECT_EQ(ok({"help", "help"}).out, ok({"--help"}).out);
  refused({"help", "rnus"}, "did you mean runs?");
}

}  // namespace
}  // namespace flowrun::testing
