#pragma once

#include <string>
#include <vector>

#include <flowrun/support/files.hpp>

namespace flowrun::testing {

/// A fenced block.
struct Block {
  std::string language;
  /// The text of a comment on the line before it, such as "file: a.cpp".
  std::string mark;
  /// Its page and line.
  std::string place;
  std::vector<std::string> lines{};
};

/// A heading, and all up to the next one.
struct Section {
  std::string heading;
  /// The lines outside its blocks.
  std::string prose{};
  std::vector<Block> blocks{};

  /// What a link to it has after `#`, on GitHub.
  std::string anchor() const;
  /// What stands between backticks.
  std::vector<std::string> code_spans() const;
  std::vector<std::string> link_targets() const;
};

/// As much of Markdown as the manual uses.
struct Page {
  /// From the root of the checkout.
  fs::path file;
  std::vector<Section> sections{};

  static Page parse(const fs::path& file, const std::string& text);
  static Page read(const fs::path& file);

  /// Null if there is none.
  const Section* section(const std::string& anchor) const;
  std::vector<Block> blocks() const;
};

/// Those in the root of the checkout and in docs/.
std::vector<Page> all_pages();

/// The first group of each match.
std::vector<std::string> captures(const std::string& text, const std::string& pattern);

}  // namespace flowrun::testing
