#include "completion.hpp"

#include <algorithm>
#include <ranges>

#include "backends/config.hpp"
#include "execution/flow_server.hpp"
#include "runtime/flow_source.hpp"

namespace flowrun::cli {
namespace {

/// Older runs are offered once their number has been begun.
constexpr std::int64_t recent_runs_offered = 20;

std::vector<std::string> run_names(Browser& browser, const std::string& flow, bool is_begun) {
  std::vector<std::string> names;
  for (const RunRecord& run : browser.runs(flow, is_begun ? -1 : recent_runs_offered))
    names.push_back(std::to_string(run.number));
  if (names.empty()) return names;
  names.emplace_back(Address::latest);
  names.emplace_back(Address::latest_successful);
  for (const std::string& tag : browser.catalog().tags(flow)) {
    if (tag.find('/') == std::string::npos) names.push_back(Address::tag_mark + tag);
  }
  return names;
}

/// Of a run or of a task.
std::vector<std::string> names_under(Browser& browser, const Address& address, AddressEnd end) {
  const RunRecord run = browser.run(address);
  std::vector<std::string> names;
  if (address.task.empty()) {
    if (end == AddressEnd::artifact) names.emplace_back("parameters");
    for (TaskRecord& task : browser.catalog().tasks(run)) names.push_back(std::move(task.name));
  } else if (const auto artifacts = browser.artifacts_of(run, address.task)) {
    for (const NamedArtifact& each : *artifacts) names.push_back(each.name);
  }
  return names;
}

int depth_of(const Address& address) {
  if (address.run.empty()) return 1;
  if (address.task.empty()) return 2;
  return address.artifact.empty() ? 3 : 4;
}

using Candidates = std::vector<std::string>;

/// The words of a name like `dot|mermaid`. None if it is a placeholder.
Candidates listed_in(const std::string& name) {
  return lowercase(name) == name ? split(name, '|') : Candidates();
}

class Completer {
 public:
  /// `words` follow the command's name.
  Completer(const CommandEntry& command, Arguments words)
      : command_(command.name),
        syntax_(syntax_of(command.run)),
        before_(words.first(words.size() - 1)),
        word_(words.back()) {}

  Candidates candidates() {
    if (std::ranges::count(before_, "--") > 0) return {};  // What follows is another program's.
    std::size_t position = 0;
    const Syntax::Option* open_option = nullptr;
    for (const std::string& word : before_) {
      if (word.starts_with('-')) {
        open_option = option_with_value(word);
      } else if (!std::exchange(open_option, nullptr) && position++ == 0) {
        add_parameters_of(word);
      }
    }
    if (open_option && !word_.starts_with("--")) return values_of(*open_option);
    if (word_.starts_with('-')) return long_options();
    if (command_ == "rm" || command_ == "tag")
      position = std::min(position, syntax_.operands.size() - 1);
    return position < syntax_.operands.size() ? operands(syntax_.operands[position].name)
                                              : Candidates();
  }

 private:
  const Syntax::Option* option_with_value(const std::string& spelling) const {
    const auto found = std::ranges::find_if(syntax_.options, [&](const Syntax::Option& option) {
      return option.spelling == spelling || option.short_spelling == spelling;
    });
    return found == syntax_.options.end() || found->value.empty() ? nullptr : &*found;
  }

  Candidates long_options() const {
    Candidates spellings(syntax_.options.size());
    std::ranges::transform(syntax_.options, spellings.begin(), &Syntax::Option::spelling);
    return spellings;
  }

  void add_parameters_of(const std::string& target) {
    if (command_ != "run" && command_ != "resume") return;
    plan_ = command_ == "run" ? known_plan(target) : browser_.plan(browser_.run_only(target));
    for (const Plan::Parameter& parameter : plan_.parameters) {
      const bool is_bool = plan_.values[parameter.value].type == "bool";
      // First, since flowrun's options yield to parameters.
      syntax_.options.insert(syntax_.options.begin(),
                             {"--" + parameter.name, is_bool ? "" : "PARAMETER"});
      if (is_bool) syntax_.options.push_back({"--no-" + parameter.name, ""});
    }
  }

  /// That of a recent run of the same flow, which is quicker than starting it.
  Plan known_plan(const std::string& flow) {
    constexpr std::int64_t runs_searched = 1000;
    const std::string path = fs::absolute(flow).lexically_normal();
    for (const RunRecord& run : browser_.runs("", runs_searched)) {
      if (run.source == flow || run.source == path || run.source == path + ".cpp")
        return browser_.plan(run);
    }
    const fs::path built = Build::own().program(flow);
    const bool is_ready = std::ranges::count(shipped_flow_names(), flow) > 0 && fs::exists(built);
    return is_ready ? FlowServer({built}, built).plan() : Plan();
  }

  Candidates values_of(const Syntax::Option& option) {
    if (option.value == "PARAMETER") {
      const Plan::Parameter& parameter = *plan_.find_parameter(option.spelling.substr(2));
      return plan_.values[parameter.value].type.starts_with("address<")
                 ? next_addresses(browser_, word_, AddressEnd::artifact)
                 : parameter.choices;
    }
    if (option.value == "STATUS") return run_status_names();
    if (option.value == "STEP") return plan_.step_names();
    if (option.value == "TAG") return tags();
    if (!option.value.ends_with("EXECUTOR")) return listed_in(option.value);
    Candidates names{"local"};
    const Config config = Config::load();
    std::ranges::copy(std::views::keys(config.executors), std::back_inserter(names));
    return names;
  }

  Candidates tags() {
    return browser_.store().exists() ? browser_.catalog().tags("") : Candidates();
  }

  Candidates operands(const std::string& name) {
    if (name == "FLOW|RUN" && word_.find('/') == std::string::npos) return shipped_flow_names();
    if (name.ends_with("RUN")) return next_addresses(browser_, word_, AddressEnd::run);
    if (name == "TASK" || command_ == "logs")
      return next_addresses(browser_, word_, AddressEnd::task);
    if (name == "ADDRESS") return next_addresses(browser_, word_, AddressEnd::artifact);
    if (name == "TAG") return tags();
    if (command_ == "runs" || command_ == "gc")
      return browser_.store().exists() ? browser_.catalog().flows() : Candidates();
    return name == "FLOW" ? shipped_flow_names() : listed_in(name);
  }

  std::string_view command_;
  Syntax syntax_;
  Arguments before_;
  std::string word_;
  Browser browser_;
  /// Of the flow that is to run. Empty if that is not known.
  Plan plan_;
};

Candidates all_candidates(Arguments words, std::span<const CommandEntry> commands) {
  if (words.size() == 1) {
    Candidates names = shipped_flow_names();
    for (const CommandEntry& command : commands) names.emplace_back(command.name);
    return names;
  }
  const auto named = std::ranges::find(commands, words[0], &CommandEntry::name);
  if (named != commands.end()) return Completer(*named, words.subspan(1)).candidates();
  return Completer(*std::ranges::find(commands, "run", &CommandEntry::name), words).candidates();
}

}  // namespace

std::vector<std::string> next_addresses(Browser& browser, const std::string& start,
                                        AddressEnd end) {
  if (!browser.store().exists()) return {};
  const std::string known = start.substr(0, start.rfind('/') + 1);
  const Address address = Address::parse(known);
  const int depth = known.empty() ? 0 : depth_of(address);
  if (depth > static_cast<int>(end)) return {};

  std::vector<std::string> names;
  if (depth == 0) {
    names = browser.catalog().flows();
  } else if (depth == 1) {
    names = run_names(browser, address.flow, start != known);
  } else {
    names = names_under(browser, address, end);
  }
  for (std::string& name : names) {
    name.insert(0, known);
    if (depth < static_cast<int>(end)) name += '/';
  }
  if (depth == 0 && !start.empty()) {
    names.emplace_back(Address::latest);
    names.emplace_back(Address::latest_successful);
  }
  return names;
}

std::vector<std::string> complete(Arguments words, std::span<const CommandEntry> commands) try {
  Candidates found = all_candidates(words, commands);
  std::erase_if(found, [&](const std::string& candidate) {
    return !candidate.starts_with(words.back()) || one_line(candidate) != candidate;
  });
  std::ranges::sort(found);
  found.erase(std::ranges::unique(found).begin(), found.end());
  return found;
} catch (const Error&) {
  return {};  // The command will say what is wrong, once it is run.
}

}  // namespace flowrun::cli
