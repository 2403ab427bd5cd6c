#include "runtime/commands/command_files.hpp"

#include <fcntl.h>
#include <glob.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <regex>
#include <sstream>

#include <flowrun/artifacts/file.hpp>
#include <flowrun/support/error.hpp>
#include <flowrun/support/process.hpp>
#include <flowrun/support/text.hpp>

#include "backends/config.hpp"
#include "model/code.hpp"

namespace flowrun {
namespace {

using Words = std::vector<std::string>;

/// Splits at all that may stand beside a path or a module's name, in a shell or in Python.
Words tokens_in(std::string text) {
  constexpr std::string_view separators = "\t\r\n=,;:|&<>()[]\"'`\\";
  std::ranges::replace_if(
      text, [&](char letter) { return separators.find(letter) != std::string_view::npos; }, ' ');
  Words tokens = split(text, ' ');
  std::erase(tokens, "");
  return tokens;
}

/// Makes a wildcard of each variable, and of each of a sweep's `{NAME}`. One that starts a path, as
/// in "$HERE/train.py", is left out, and so is the syntax around a variable's default.
std::string as_pattern(const std::string& token) {
  if (token.find_first_of("${}") == std::string::npos || token.size() > PATH_MAX) return token;
  static const std::regex variable(R"(\$?\{\w+\}|\$\w+)");
  static const std::regex around(R"(^\*/|^-|\}$)");
  return std::regex_replace(std::regex_replace(token, variable, "*"), around, "");
}

bool mentions(const std::string& text, std::string_view word) {
  return text.find(word) != std::string::npos;
}

/// Errs on the side of finding too much: it takes whatever could be a file's or a module's name.
class CodeFinder {
 public:
  CodeFinder(const fs::path& folder, const std::string& python_path)
      : folder_(folder), places_{folder}, roots_{folder, folder / "src"} {
    for (const std::string& root : split(python_path, ':')) roots_.insert(folder / root);
  }

  CommandFiles find(const Words& words) && {
    for (const std::string& word : words) add_named(folder_ / word);
    Words tokens;
    for (const std::string& word : words)
      std::ranges::copy(tokens_in(word), std::back_inserter(tokens));
    read_command(tokens);
    for (const std::string& word : words) read_python(word, folder_);
    while (!unread_.empty()) {
      const fs::path file = std::move(unread_.back());
      unread_.pop_back();
      read_script(file);
    }
    return std::move(found_);
  }

 private:
  bool add(const fs::path& path, bool is_guess = false) {
    const fs::path file = path.lexically_normal();
    std::error_code error;
    const auto is_under = [&](const char* start) { return file.native().starts_with(start); };
    if (!fs::is_regular_file(file, error) || is_under("/proc/") || is_under("/sys/") ||
        is_under("/dev/std") || is_under("/dev/fd/"))
      return false;
    const fs::path relative = file.lexically_relative(folder_);
    const auto [name, is_new] = found_.names.insert(*relative.begin() == ".." ? file : relative);
    if (is_new) unread_.push_back(file);
    if (is_new && is_guess) found_.guessed.insert(*name);
    return true;
  }

  /// Python looks for modules beside the script that it was given.
  void add_named(const fs::path& path, bool is_guess = false) {
    std::error_code error;
    if (add(path, is_guess) && (path.extension() == ".py" || !path.has_extension()))
      roots_.insert(fs::canonical(path, error).parent_path());
  }

  /// Any folder that a command names may be one that it goes into, or puts on `PYTHONPATH`.
  void read_command(const Words& tokens) {
    std::string_view previous;
    for (const std::string& token : tokens) {
      const std::string pattern = as_pattern(token);
      for (const fs::path& place : std::set(places_)) {
        std::error_code error;
        if (fs::is_directory(place / pattern, error) && !pattern.empty() && pattern != "/") {
          roots_.insert(place / pattern);
          if (previous == "cd" || previous == "-C") places_.insert(place / pattern);
        }
        add_named(place / pattern);
        // What is left of "$(dirname $0)/train.py".
        if (pattern.starts_with('/') && is_source(pattern)) add_named(place / pattern.substr(1));
        if (token == "make") add(place / "Makefile");
        if (mentions(pattern, "*")) add_matches(place, pattern);
      }
      if (previous == "-m") add_module(token + ".__main__", folder_);
      previous = token;
    }
  }

  /// Only scripts and settings, since a pattern may match any amount of data.
  void add_matches(const fs::path& place, const fs::path& pattern) {
    if (!is_source(pattern) && pattern.extension() != ".json") return;
    static const std::regex special(R"([[*?\\])");
    const fs::path escaped = std::regex_replace(place.native(), special, R"(\$&)");
    glob_t matches{};
    ::glob((escaped / pattern).c_str(), 0, nullptr, &matches);
    for (const char* match : std::span(matches.gl_pathv, matches.gl_pathc)) add_named(match, true);
    ::globfree(&matches);
  }

  void read_script(const fs::path& file) {
    const bool may_be_script = is_source(file) || !file.has_extension();
    if (!may_be_script || fs::file_size(file) > largest_code_file) return;
    std::string text = try_read_file(file).value_or("");
    if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
    const std::string interpreter = text.starts_with("#!") ? text.substr(0, text.find('\n')) : "";
    if (file.extension() == ".py" || mentions(interpreter, "python")) {
      read_python(text, fs::canonical(file).parent_path());
    } else if (file.extension() == ".sh" || file.filename() == "Makefile" ||
               mentions(interpreter, "sh")) {
      places_.insert(file.parent_path());
      read_command(tokens_in(text));
      read_python(text, folder_);
    }
  }

  void read_python(const std::string& text, const fs::path& package) {
    std::istringstream lines(text);
    for (std::string line; std::getline(lines, line);) {
      line.erase(std::min(line.find('#'), line.size()));
      if (std::ranges::any_of(std::array{"importlib", "__import__", "sys.path", "runpy"},
                              [&](const char* word) { return mentions(line, word); }))
        add_whole_project(package);
      if (std::ranges::count(tokens_in(line), "import") == 0) continue;
      for (std::string more; goes_on(line) && std::getline(lines, more);)
        line += " " + more.substr(0, more.find('#'));
      read_import(tokens_in(line), package);
    }
  }

  static bool goes_on(std::string_view line) {
    return trim(line).ends_with('\\') ||
           std::ranges::count(line, '(') > std::ranges::count(line, ')');
  }

  void read_import(const Words& tokens, const fs::path& package) {
    std::string from;
    std::string_view previous;
    for (const std::string& token : tokens) {
      if (previous == "from") from = token.ends_with('.') ? token : token + ".";
      add_module(token, package);
      if (!from.empty()) add_module(from + token, package);
      previous = token;
    }
  }

  /// With the packages above it. Leading dots count upwards from `package`.
  void add_module(const std::string& name, fs::path package) {
    const std::size_t dots = std::min(name.find_first_not_of('.'), name.size());
    for (std::size_t up = 1; up < dots; ++up) package = package.parent_path();
    for (fs::path place : dots > 0 ? std::set{package} : roots_) {
      if (dots > 0) add(place / "__init__.py");
      for (const std::string& part : split(name.substr(dots), '.')) {
        place /= part;
        add(place.native() + ".py");
        add(place / "__init__.py");
      }
    }
  }

  /// For a script that decides what to import as it runs.
  void add_whole_project(const fs::path& package) {
    const bool is_inside = *package.lexically_relative(folder_).begin() != "..";
    const fs::path& project = is_inside ? folder_ : package;
    if (!searched_.insert(project).second) return;
    fs::recursive_directory_iterator walk(project, fs::directory_options::skip_permission_denied);
    for (const fs::directory_entry& entry : walk) {
      const fs::path& path = entry.path();
      std::error_code error;
      if (!entry.is_directory(error)) {
        if (path.extension() == ".py") add(path);
      } else if (path.filename().native().starts_with('.') ||
                 fs::exists(path / "pyvenv.cfg", error) || fs::exists(path / "conda-meta", error)) {
        walk.disable_recursion_pending();
      }
    }
  }

  fs::path folder_;
  /// Where a relative path may start.
  std::set<fs::path> places_;
  /// Where Python may look for modules.
  std::set<fs::path> roots_;
  std::set<fs::path> searched_;
  CommandFiles found_;
  std::vector<fs::path> unread_;
};

using Words = std::vector<std::string>;
using NameSet = std::set<std::string>;

/// Git knows the rules of ignore files. It is given an empty index, so that all files are
/// untracked, and outside a checkout an empty repository.
class FileLister {
 public:
  FileLister() { run_git({"init", "--quiet", "--bare"}, empty_.path(), empty_.path(), {}); }

  /// By their paths from the folder.
  NameSet list(const fs::path& folder, const Words& only) const {
    const fs::path own_file = folder / ".flowrunignore";
    const std::string own_rules = fs::exists(own_file) ? read_text_file(own_file) : "";
    NameSet entries = not_ignored_by_git(folder, only);
    entries.merge(brought_back(folder, only, own_rules));

    NameSet files;
    for (const std::string& entry : not_ignored_by(own_rules, entries)) {
      const fs::path name = entry.substr(0, entry.find_last_not_of('/') + 1);
      if (is_kept_as_link(folder / name) || fs::is_regular_file(folder / name)) {
        files.insert(name);
      } else if (fs::is_directory(folder / name)) {  // A link, or a checkout of its own.
        for (const std::string& inner : list(folder / name, {})) files.insert(name / inner);
      }
    }
    return not_ignored_by(own_rules, files);
  }

 private:
  NameSet not_ignored_by_git(const fs::path& folder, const Words& only) const {
    fs::path top = fs::canonical(folder);
    while (top.has_relative_path() && !fs::exists(top / ".git")) top = top.parent_path();
    // A copied work tree may have lost its repository.
    const bool has_repository = run_git({"rev-parse"}, folder, top / ".git", top).status.ok();
    return untracked({"--exclude-standard"}, folder, only,
                     has_repository ? top / ".git" : empty_.path(),
                     top.has_relative_path() || has_repository ? top : folder);
  }

  /// Git alone would not look into an ignored folder for what a `!PATTERN` names. A pattern that
  /// only undoes another of the rules, as in "/*" and "!src/", overrules git for no file that it
  /// does not spell out.
  NameSet brought_back(const fs::path& folder, const Words& only, const std::string& rules) const {
    Words options{"--ignored"};
    std::string exclusions;
    NameSet spelt_out;
    for (const std::string& line : split(rules, '\n')) {
      if (line.starts_with('!')) {
        const fs::path pattern = trim(std::string_view(line).substr(1));
        options.push_back("--exclude=" + pattern.native());
        spelt_out.insert(pattern.relative_path());
      } else {
        exclusions += line + "\n";
      }
    }
    if (spelt_out.empty()) return {};
    const NameSet matches = untracked(options, folder, only, empty_.path(), folder);
    NameSet names = not_ignored_by(exclusions, matches);
    std::ranges::set_intersection(matches, spelt_out, std::inserter(names, names.end()));
    return names;
  }

  NameSet untracked(Words options, const fs::path& folder, const Words& only,
                    const fs::path& repository, const fs::path& tree) const {
    options.insert(options.begin(), {"ls-files", "-z", "--others"});
    options.emplace_back("--");
    for (const fs::path path : only)
      options.push_back(":(literal)" + path.lexically_relative(folder).native());
    const Captured result = run_git(options, folder, repository, tree);
    if (!result.status.ok()) throw Error("git cannot list the files of " + folder.native());
    NameSet names = names_in(result);
    std::erase_if(names,
                  [](const fs::path& name) { return std::ranges::count(name, ".flowrun") > 0; });
    return names;
  }

  /// It goes by the names alone, so the rules reach through links and into other checkouts.
  NameSet not_ignored_by(const std::string& rules, NameSet names) const {
    if (rules.empty()) return names;
    const TemporaryFolder tree;
    write_file(tree.path() / ".gitignore", rules);
    std::string asked;
    for (const std::string& name : names) asked += "./" + name + '\0';
    write_file(empty_.path() / "asked", asked);
    const Captured result =
        run_git({"-c", "core.excludesFile=/dev/null", "check-ignore", "-z", "--stdin"}, tree.path(),
                empty_.path(), tree.path(), empty_.path() / "asked");
    if (!result.status.ok() && result.status.code != 1)  // 1 says that none is ignored.
      throw Error("git cannot apply the rules of .flowrunignore");
    for (const std::string& ignored : names_in(result)) names.erase(ignored.substr(2));
    return names;
  }

  static NameSet names_in(const Captured& result) {
    Words names = split(result.output, '\0');
    std::erase(names, "");
    return {names.begin(), names.end()};
  }

  Captured run_git(Words arguments, const fs::path& folder, const fs::path& repository,
                   const std::optional<std::string>& tree,
                   const fs::path& input = "/dev/null") const {
    // A repository's settings may name a program for git to run.
    arguments.insert(arguments.begin(), {"git", "-c", "core.fsmonitor="});
    const Descriptor in = open_file(input, O_RDONLY);
    const Descriptor nowhere = open_file("/dev/null", O_WRONLY);
    return run_and_capture(
        {.arguments = arguments,
         .folder = folder,
         .environment = {{"GIT_DIR", repository},
                         {"GIT_WORK_TREE", tree},
                         {"GIT_INDEX_FILE", empty_.path() / "index"}},
         .descriptors = {{STDIN_FILENO, in.get()}, {STDERR_FILENO, nowhere.get()}}});
  }

  TemporaryFolder empty_;
};

}  // namespace

CommandFiles files_of_command(const std::vector<std::string>& words, const fs::path& folder,
                              const std::string& python_path) {
  return CodeFinder(folder, python_path).find(words);
}

bool is_source(const fs::path& name) {
  static const std::set<std::string> extensions{".py",   ".sh",  ".bash", ".r",   ".jl",
                                                ".js",   ".pl",  ".lua",  ".rb",  ".sql",
                                                ".yaml", ".yml", ".toml", ".ini", ".cfg"};
  return extensions.contains(lowercase(name.extension().native()));
}

std::vector<fs::path> files_not_ignored(const fs::path& folder,
                                        const std::vector<std::string>& only) {
  std::vector<fs::path> files;
  for (const std::string& name : FileLister().list(folder, only)) files.push_back(folder / name);
  return files;
}

}  // namespace flowrun
