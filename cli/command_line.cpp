#include "command_line.hpp"

#include <algorithm>

#include <CLI/CLI.hpp>
#include <fmt/format.h>

namespace flowrun::cli {
namespace {

constexpr std::size_t help_width = 100;
constexpr std::size_t meaning_column = 32;

/// For a text that starts in column `indent`.
std::string wrapped(const std::string& text, std::size_t indent) {
  std::string lines;
  std::size_t column = indent;
  for (const std::string& word : split(text, ' ')) {
    if (column > indent && column + 1 + display_width(word) > help_width) {
      lines.append("\n").append(indent, ' ');
      column = indent;
    } else if (column > indent) {
      lines += ' ';
      ++column;
    }
    lines += word;
    column += display_width(word);
  }
  return lines + "\n";
}

std::string term_of(const Syntax::Option& option) {
  return (option.short_spelling.empty() ? "    " : option.short_spelling + ", ") + option.spelling +
         (option.value.empty() ? "" : " " + option.value);
}

}  // namespace

std::string usage_of(const Syntax& syntax) {
  std::string text;
  for (const std::string& form : split(syntax.usage, '\n'))
    text += (text.empty() ? "Usage: flowrun " : "\n       flowrun ") + form;
  return text;
}

std::string help_row(const std::string& term, const std::string& meaning) {
  const std::size_t width = 2 + display_width(term);
  const std::string gap = width + 2 > meaning_column ? "\n" + std::string(meaning_column, ' ')
                                                     : std::string(meaning_column - width, ' ');
  return "  " + term + gap + wrapped(meaning, meaning_column);
}

std::string help_of(const Syntax& syntax) {
  std::string text = usage_of(syntax) + "\n\n" + wrapped(syntax.description, 0);
  if (!syntax.operands.empty()) text += "\nArguments:\n";
  for (const auto& [name, help] : syntax.operands) text += help_row(name, help);

  std::vector<std::string> groups;
  for (const Syntax::Option& option : syntax.options) {
    if (std::ranges::count(groups, option.group) == 0) groups.push_back(option.group);
  }
  for (const std::string& group : groups) {
    text += "\n" + group + ":\n";
    for (const Syntax::Option& option : syntax.options) {
      if (option.group == group) text += help_row(term_of(option), option.help);
    }
  }
  return text + syntax.footer;
}

struct CommandLine::State {
  CLI::App app;
  Syntax syntax;
  std::string group = "Options";
  std::vector<std::pair<CLI::Option*, Handler>> handlers;
  std::vector<std::string>* rest = nullptr;
};

CommandLine::CommandLine(const std::string& usage, const std::string& description)
    : state_(std::make_unique<State>()) {
  state_->syntax = {usage, description};
  state_->app.allow_extras();
  state_->app.set_help_flag("-h,--help");
  describe("-h,--help", "", "Show this help");
}

CommandLine::~CommandLine() = default;

void CommandLine::flag(const std::string& names, bool& target, const std::string& help) {
  state_->app.add_flag(names, target);
  describe(names, "", help);
}

void CommandLine::flag(const std::string& names, std::function<void()> handle,
                       const std::string& help) {
  state_->app.add_flag_callback(names, std::move(handle))->trigger_on_parse();
  describe(names, "", help);
}

void CommandLine::option(const std::string& names, const std::string& value, Handler handle,
                         const std::string& help) {
  CLI::Option* option = state_->app.add_option(names);
  option->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  state_->handlers.emplace_back(option, std::move(handle));
  describe(names, value, help);
}

void CommandLine::positional(const std::string& name, std::string& target, const std::string& help,
                             bool required) {
  CLI::Option* option = state_->app.add_option(name);
  state_->handlers.emplace_back(option->required(required), into(target));
  state_->syntax.operands.push_back({name, help});
}

// Not as a list of CLI11's, which would take a word like [a,b] apart.
void CommandLine::rest(std::vector<std::string>& target) { state_->rest = &target; }

void CommandLine::rest(const std::string& name, std::vector<std::string>& target,
                       const std::string& help) {
  rest(target);
  state_->syntax.operands.push_back({name, help});
}

void CommandLine::group(const std::string& title) { state_->group = title; }

void CommandLine::internal_flag(const std::string& name) { state_->app.add_flag(name); }

void CommandLine::footer(const std::string& text) { state_->syntax.footer = text; }

void CommandLine::parse(Arguments arguments) {
  std::string complaint;
  try {
    state_->app.parse(std::vector(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::CallForHelp&) {
    throw HelpWanted(state_->syntax);
  } catch (const CLI::ParseError& error) {
    complaint = error.what();
  }
  for (bool is_past_options = false; const std::string& extra : state_->app.remaining()) {
    if (extra == "--" && !std::exchange(is_past_options, true)) continue;
    if (state_->rest && (is_past_options || !extra.starts_with('-'))) {
      state_->rest->push_back(extra);
      continue;
    }
    const std::string name = extra.substr(0, extra.find('='));
    if (name == "--at") throw UsageError(misplaced_at);
    if (extra.starts_with('-'))
      throw UsageError("there is no option " + name + suggest(name, long_names()));
    complaint = fmt::format("did not expect '{}'; quote a value that has spaces", extra);
    break;
  }
  if (!complaint.empty()) throw UsageError(complaint + "\n" + usage_of(state_->syntax));

  for (const auto& [option, handle] : state_->handlers) {
    try {
      for (const std::string& text : option->results()) handle(text);
    } catch (const UsageError& error) {
      throw UsageError(fmt::format("{}: {}", option->get_name(), error.what()));
    }
  }
}

std::optional<bool> CommandLine::takes_value(const std::string& spelling) const {
  const CLI::Option* option = state_->app.get_option_no_throw(spelling);
  return option ? std::optional(option->get_items_expected_max() > 0) : std::nullopt;
}

std::vector<std::string> CommandLine::long_names() const {
  std::vector<std::string> names(state_->syntax.options.size());
  std::ranges::transform(state_->syntax.options, names.begin(), &Syntax::Option::spelling);
  return names;
}

void CommandLine::describe(const std::string& names, const std::string& value,
                           const std::string& help) {
  const std::vector<std::string> spellings = split(names, ',');
  state_->syntax.options.push_back(
      {spellings.back(), value, spellings.size() > 1 ? spellings[0] : "", help, state_->group});
}

Syntax syntax_of(int (*command)(Arguments)) {
  try {
    command(std::vector<std::string>{"--help"});
  } catch (const HelpWanted& help) {
    return help.syntax;
  }
  throw Error("a command did not answer --help");
}

CommandLine::Handler into_port(std::optional<int>& target) {
  return [&target](const std::string& text) {
    into(target, 0)(text);
    if (target > 65535) throw UsageError("a port is at most 65535");
  };
}

}  // namespace flowrun::cli
