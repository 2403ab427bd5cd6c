#include "code/ignore_rules.hpp"

#include <unistd.h>

#include <algorithm>
#include <set>

#include <flowrun/support/error.hpp>
#include <flowrun/support/process.hpp>
#include <flowrun/support/text.hpp>

namespace flowrun {
namespace {

/// Git knows the rules of ignore files. With an empty repository, all files are untracked, so this
/// works the same inside and outside a checkout.
class FileLister {
 public:
  FileLister() { git({"init", "--quiet", "--bare"}, empty_.path(), {}); }

  void list(const fs::path& folder, const std::vector<std::string>& only,
            std::vector<fs::path>& files) {
    fs::path top = fs::canonical(folder);
    if (!entered_.insert(top).second) return;  // A link leads back to it.
    // The checkout's ignore files above this folder count.
    while (top.has_relative_path() && !fs::exists(top / ".git")) top = top.parent_path();
    std::vector<std::string> arguments{"ls-files", "-z", "--others", "--exclude-standard",
                                       "--exclude=.flowrun"};
    const auto names = [&](const fs::path& tree) {
      std::vector<std::string> words = arguments;
      words.emplace_back("--");
      for (const fs::path path : only)
        words.push_back(":(literal)" + path.lexically_relative(folder).native());
      std::vector<std::string> found = split(git(words, folder, tree), '\0');
      std::erase(found, "");
      std::ranges::sort(found);
      return found;
    };
    std::vector<std::string> kept = names(top.has_relative_path() ? top : folder);
    if (fs::exists(folder / ".flowrunignore")) {
      arguments.push_back("--exclude-from=" + (folder / ".flowrunignore").native());
      const std::vector<std::string> allowed = names(folder);
      std::erase_if(kept, [&](const std::string& name) {
        return !std::ranges::binary_search(allowed, name);
      });
    }
    for (const std::string& name : kept) {
      if (fs::is_directory(folder / name)) {  // A link, or a checkout of its own.
        list(folder / name.substr(0, name.find_last_not_of('/') + 1), {}, files);
      } else if (fs::is_regular_file(folder / name)) {
        files.push_back(folder / name);
      }
    }
    entered_.erase(fs::canonical(folder));
  }

 private:
  std::string git(std::vector<std::string> arguments, const fs::path& folder,
                  const std::optional<std::string>& tree) const {
    arguments.insert(arguments.begin(), "git");
    const Captured result = run_and_capture({.arguments = arguments,
                                             .folder = folder,
                                             .environment = {{"GIT_DIR", empty_.path()},
                                                             {"GIT_WORK_TREE", tree},
                                                             {"GIT_INDEX_FILE", std::nullopt}},
                                             .descriptors = {{STDERR_FILENO, STDERR_FILENO}}});
    if (!result.status.ok()) throw Error("git cannot list the files of " + folder.native());
    return result.output;
  }

  TemporaryFolder empty_;
  std::set<fs::path> entered_;
};

}  // namespace

std::vector<fs::path> files_not_ignored(const fs::path& folder,
                                        const std::vector<std::string>& only) {
  std::vector<fs::path> files;
  FileLister().list(folder, only, files);
  return files;
}

}  // namespace flowrun
