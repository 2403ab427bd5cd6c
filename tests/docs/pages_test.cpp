// What holds for the README and every page of the manual.

#include <algorithm>
#include <optional>

#include <flowrun/support/text.hpp>

#include "docs/shell_line.hpp"
#include "docs/walk.hpp"

namespace flowrun::testing {
namespace {

using Spellings = std::set<std::string>;

/// Those that an example, or a page's own code, declares.
Spellings parameters_declared_in(const fs::path& file) {
  Spellings flags;
  const std::string text = try_read_file(CHECKOUT / file).value_or("");
  for (const std::string& name : captures(text, R"re((?:param|Parameter)\(\s*"([\w-]+)")re"))
    flags.insert("--" + name);
  for (std::string name : captures(text, R"re(\ndef \w+\((\w+): )re")) {  // Python's first.
    std::ranges::replace(name, '_', '-');
    flags.insert("--" + name);
  }
  return flags;
}

Words from_the_command_on(Words call) {
  if (!call.empty() && call[0] == "--at")
    call.erase(call.begin(), call.begin() + std::min<std::ptrdiff_t>(std::ssize(call), 2));
  if (call.size() > 1 && call[0] == "run") call.erase(call.begin());
  if (call.size() > 1 && call[0] == "help") call.erase(call.begin());
  return call;
}

class Pages : public Walk {
 public:
  Pages() {
    for (const std::string& command : help("").terms()) taken_[command] = help(command).spellings();
    taken_["help"] = {};
    for (const Json& entry : json({"flows"})) {
      const std::string flow = entry["flow"];
      flows_[flow] = help(flow).spellings();
      taken_["resume"].merge(Spellings(flows_[flow]));
    }
    taken_["resume"].merge(parameters_declared_in("flows/scale_tuning_gpu.cpp"));  // If not built.
    taken_["resume"].merge(help(built_program("flowrun-sweep")).spellings());
  }

  /// The words of the command line that flowrun would not know.
  Words unknown_words(const std::string& line, const Page& page) const {
    Words unknown;
    for (const Words& typed : flowrun_calls(line)) {
      const Words call = from_the_command_on(typed);
      if (call.empty() || call[0] == "--version" || call[0] == "--help") continue;
      if (is_left_out_of_build(call[0])) continue;
      const std::optional<Spellings> taken = flags_of(call[0], page);
      if (!taken) unknown.push_back(call[0]);
      for (const std::string& word : call) {
        for (const std::string& flag : captures(word, R"(^\[?(--?[a-z][\w-]*))")) {
          if (taken && !taken->contains(flag)) unknown.push_back(flag);
        }
      }
    }
    return unknown;
  }

 private:
  bool is_left_out_of_build(const std::string& name) const {
    return !flows_.contains(name) && (fs::exists(CHECKOUT "/flows/" + name + ".cpp") ||
                                      fs::exists(CHECKOUT "/examples/" + name + ".cpp"));
  }

  std::optional<Spellings> flags_of(const std::string& name, const Page& page) const {
    if (flows_.contains(name)) return flows_.at(name);
    const bool is_placeholder = lowercase(name) != name;
    const bool is_own_flow =
        name.ends_with(".cpp") || name.ends_with(".py") || name.find('/') != std::string::npos;
    if (!is_placeholder && !is_own_flow && !taken_.contains(name)) return std::nullopt;
    Spellings flags = taken_.at(taken_.contains(name) ? name : "run");
    if (name == "schedule") flags.merge(Spellings(flows_.at("fanout")));
    if (is_own_flow || name == "resume") flags.merge(parameters_declared_in(page.file));
    if (name.starts_with("examples/")) flags.merge(parameters_declared_in(name));
    return flags;
  }

  std::map<std::string, Spellings> taken_;
  std::map<std::string, Spellings> flows_;
};

TEST_F(Pages, NameOnlyRealCommandsAndFlags) {
  const Page none{"none.md"};
  ASSERT_THAT(unknown_words("flowrun rusn && ./flowrun fanout --width 2 --wide -x", none),
              ElementsAre("rusn", "--wide", "-x"));

  for (const Page& page : all_pages()) {
    for (const Section& section : page.sections) {
      Words lines = section.code_spans();
      for (const Block& block : section.blocks) {
        for (const ShellLine& line : shell_lines(block)) lines.push_back(line.text);
      }
      for (const std::string& line : lines)
        EXPECT_THAT(unknown_words(line, page), IsEmpty()) << page.file << ": " << line;
    }
  }
}

bool leads_somewhere(const Page& page, const std::string& target) {
  if (target.find("://") != std::string::npos) return true;
  const std::size_t hash = std::min(target.find('#'), target.size());
  const fs::path file = hash == 0 ? page.file : page.file.parent_path() / target.substr(0, hash);
  if (!fs::exists(CHECKOUT / file)) return false;
  return hash == target.size() || Page::read(file).section(target.substr(hash + 1)) != nullptr;
}

TEST(Links, AllResolve) {
  const Page readme = Page::read("README.md");
  ASSERT_FALSE(leads_somewhere(readme, "docs/nowhere.md"));
  ASSERT_FALSE(leads_somewhere(readme, "docs/flows.md#nowhere"));

  for (const Page& page : all_pages()) {
    for (const Section& section : page.sections) {
      for (const std::string& target : section.link_targets())
        EXPECT_TRUE(leads_somewhere(page, target)) << page.file << ": " << target;
    }
  }
}

TEST(Links, TheReadmeListsEveryPage) {
  const Words listed = Page::read("README.md").section("documentation")->link_targets();
  for (const Page& page : all_pages()) {
    if (page.file.has_parent_path()) {
      EXPECT_THAT(listed, ::testing::Contains(page.file.native()));
    }
  }
}

}  // namespace
}  // namespace flowrun::testing
