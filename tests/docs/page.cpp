#include "docs/page.hpp"

#include <algorithm>
#include <cctype>
#include <regex>

#include <fmt/format.h>

#include <flowrun/support/error.hpp>
#include <flowrun/support/text.hpp>

namespace flowrun::testing {

std::vector<std::string> captures(const std::string& text, const std::string& pattern) {
  const std::regex expression(pattern);
  return {std::sregex_token_iterator(text.begin(), text.end(), expression, 1), {}};
}

std::string Section::anchor() const {
  std::string anchor;
  for (const char letter : lowercase(heading)) {
    if (letter == ' ' || letter == '-') anchor += '-';
    if (std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_') anchor += letter;
  }
  return anchor;
}

std::vector<std::string> Section::code_spans() const {
  std::vector<std::string> spans = captures(prose, "`([^`]+)`");
  for (std::string& span : spans) {
    std::ranges::replace(span, '\n', ' ');
    span = std::regex_replace(span, std::regex(R"(\\\|)"), "|");  // As a table needs it written.
  }
  return spans;
}

std::vector<std::string> Section::link_targets() const {
  return captures(std::regex_replace(prose, std::regex("`[^`]+`"), "code"), R"(\]\(([^)]+)\))");
}

Page Page::parse(const fs::path& file, const std::string& text) {
  Page page{file, {Section()}};
  std::string mark;
  bool is_fenced = false;
  for (int number = 0; const std::string& line : split(text, '\n')) {
    ++number;
    Section& section = page.sections.back();
    if (line.starts_with("```")) {
      is_fenced = !is_fenced;
      if (is_fenced)
        section.blocks.push_back(
            {line.substr(3), mark, fmt::format("{}:{}", file.native(), number)});
    } else if (is_fenced) {
      section.blocks.back().lines.push_back(line);
    } else if (line.starts_with('#')) {
      page.sections.push_back({line.substr(line.find(' ') + 1)});
    } else {
      section.prose += line + "\n";
    }
    const bool is_comment = line.starts_with("<!-- ") && line.ends_with(" -->");
    mark = is_comment ? line.substr(5, line.size() - 9) : "";
  }
  if (is_fenced) throw Error(file.native() + " ends inside a block");
  return page;
}

Page Page::read(const fs::path& file) { return parse(file, read_file(CHECKOUT / file)); }

const Section* Page::section(const std::string& anchor) const {
  const auto found = std::ranges::find(sections, anchor, &Section::anchor);
  return found == sections.end() ? nullptr : &*found;
}

std::vector<Block> Page::blocks() const {
  std::vector<Block> all;
  for (const Section& section : sections)
    all.insert(all.end(), section.blocks.begin(), section.blocks.end());
  return all;
}

std::vector<Page> all_pages() {
  std::vector<Page> pages;
  for (const fs::path folder : {"", "docs"}) {
    for (const fs::directory_entry& entry : fs::directory_iterator(CHECKOUT / folder)) {
      if (entry.path().extension() == ".md")
        pages.push_back(Page::read(folder / entry.path().filename()));
    }
  }
  return pages;
}

}  // namespace flowrun::testing
