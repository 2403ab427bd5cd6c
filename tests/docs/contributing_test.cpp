#include "docs/walk.hpp"

namespace flowrun::testing {
namespace {

using Contributing = Walk;

/// Those that start a code span. A build folder is not the checkout's, and capitals are
/// placeholders.
Words paths_in(const Section& section) {
  Words paths;
  for (const std::string& span : section.code_spans()) {
    for (const std::string& found : captures(span, R"(^([\w.-]+/[\w./-]*)(?: |$))")) {
      if (!found.starts_with(".build/") && captures(found, "([A-Z]{3})").empty())
        paths.push_back(found);
    }
  }
  return paths;
}

TEST_F(Contributing, ItsCodeIsRealAndRuns) {
  follow(Page::read("CONTRIBUTING.md"));
  EXPECT_EQ(json({"show", "latest/make/picture"})["type"], "pgm");
}

TEST_F(Contributing, NamesOnlyPathsThatExist) {
  std::size_t checked = 0;
  for (const Section& section : Page::read("CONTRIBUTING.md").sections) {
    for (const std::string& file : paths_in(section)) {
      EXPECT_TRUE(fs::exists(fs::path(CHECKOUT) / file)) << file;
      ++checked;
    }
  }
  EXPECT_GT(checked, 20);
}

TEST_F(Contributing, EachSymbolOfARecipeIsInAFileThatItNames) {
  std::size_t checked = 0;
  for (const Section& section : Page::read("CONTRIBUTING.md").sections) {
    if (!section.heading.starts_with("Adding ")) continue;
    std::set<std::string> words;
    for (const std::string& file : paths_in(section)) {
      if (!fs::is_regular_file(fs::path(CHECKOUT) / file)) continue;
      const Words found = captures(read_file(fs::path(CHECKOUT) / file), R"((\w+))");
      words.insert(found.begin(), found.end());
    }
    for (const std::string& span : section.code_spans()) {
      if (span.find_first_of("/ .-") != std::string::npos) continue;
      for (const std::string& symbol : captures(span, R"((\w+))")) {
        EXPECT_TRUE(words.contains(symbol)) << section.heading << ": " << span;
        ++checked;
      }
    }
  }
  EXPECT_GT(checked, 20);
}

}  // namespace
}  // namespace flowrun::testing
