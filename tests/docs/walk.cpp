#include "docs/walk.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <flowrun/support/text.hpp>

#include "docs/shell_line.hpp"

namespace flowrun::testing {

Walk::Walk() {
  environment["PATH"] = built_program("").native() + ":" + variable("PATH").value_or("");
  environment["FLOWRUN_STORE"] = path(".flowrun");
  environment["XDG_CACHE_HOME"] = path(".cache");
  environment["XDG_CONFIG_HOME"] = path(".config");
}

HelpText Walk::help(const std::string& name) const {
  const Finished finished = ok(name.empty() ? Words{"--help"} : Words{name, "--help"});
  return HelpText::parse(finished.out + finished.err);
}

void Walk::follow(const Page& page) const {
  for (const Block& block : page.blocks()) {
    SCOPED_TRACE(block.place);
    ASSERT_NO_FATAL_FAILURE(follow(block));
  }
}

void Walk::follow(const Block& block) const {
  const std::size_t colon = block.mark.find(": ");
  const std::string kind = block.mark.substr(0, colon);
  const std::string detail = colon == std::string::npos ? "" : block.mark.substr(colon + 2);
  const std::string text = fmt::format("{}\n", fmt::join(block.lines, "\n"));
  if (kind.empty()) {
    ASSERT_THAT(block.language, ::testing::AnyOf("sh", "console", "text")) << "it needs a mark";
    run_commands(block, 0);
  } else if (kind == "exits with") {
    run_commands(block, std::stoi(detail));
  } else if (kind == "file") {
    write(detail, text);
  } else if (kind == "edit") {
    apply_diff(block, detail);
  } else if (kind == "part of") {
    const fs::path file = fs::exists(path(detail)) ? path(detail) : fs::path(CHECKOUT) / detail;
    ASSERT_THAT(read_file(file), HasSubstr(text));
  } else {
    ASSERT_EQ(kind, "not run");
  }
}

void Walk::run_commands(const Block& block, int status) const {
  for (const auto& [text, output] : shell_lines(block)) {
    Command shell = command({"-o", "pipefail", "-c", "exec 2>&1; " + text});
    shell.arguments[0] = "bash";
    const Finished finished = Started(shell).wait();
    ASSERT_EQ(finished.status, status) << text << "\n" << finished.out;
    if (block.language == "console") {
      EXPECT_TRUE(is_as_shown(output, finished.out)) << text << " printed:\n" << finished.out;
    }
  }
}

void Walk::apply_diff(const Block& block, const std::string& file) const {
  struct Hunk {
    std::string before;
    std::string after;
  };
  std::vector<Hunk> hunks(1);
  for (const std::string& line : block.lines) {
    if (line.starts_with("@@")) {
      hunks.emplace_back();
      continue;
    }
    const std::string content = (line.empty() ? line : line.substr(1)) + "\n";
    if (!line.starts_with('+')) hunks.back().before += content;
    if (!line.starts_with('-')) hunks.back().after += content;
  }
  std::string text = read(file);
  for (const auto& [before, after] : hunks) {
    ASSERT_EQ(occurrences(text, before), 1) << before << "in:\n" << text;
    text.replace(text.find(before), before.size(), after);
  }
  write(file, text);
}

}  // namespace flowrun::testing
