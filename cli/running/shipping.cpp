#include "running/shipping.hpp"

#include <unistd.h>

#include <set>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <flowrun/artifacts/file.hpp>
#include <flowrun/artifacts/values.hpp>
#include <flowrun/support/error.hpp>
#include <flowrun/support/process.hpp>
#include <flowrun/support/text.hpp>
#include <flowrun/support/units.hpp>

namespace flowrun::cli {
namespace {

/// Git knows the rules of ignore files. With an empty repository, all files are untracked, so this
/// works the same inside and outside a checkout.
class FileLister {
 public:
  FileLister() { git({"init", "--quiet", "--bare"}, empty_.path(), {}); }

  void list(const fs::path& folder, std::vector<fs::path>& files) {
    fs::path top = fs::canonical(folder);
    if (!entered_.insert(top).second) return;  // A link leads back to it.
    // The checkout's ignore files above this folder count.
    while (top.has_relative_path() && !fs::exists(top / ".git")) top = top.parent_path();
    std::vector<std::string> arguments{"ls-files", "-z", "--others", "--exclude-standard",
                                       "--exclude=.flowrun"};
    const auto names = [&](const fs::path& tree) {
      std::vector<std::string> found = split(git(arguments, folder, tree), '\0');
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
        list(folder / name.substr(0, name.find_last_not_of('/') + 1), files);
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

void gather_working_files(const fs::path& target, std::uint64_t limit) {
  const fs::path here = fs::current_path();
  std::vector<fs::path> files;
  FileLister().list(here, files);
  std::uint64_t total = 0;
  std::map<fs::path, std::uint64_t> by_entry;
  for (fs::path& file : files) {
    const std::uint64_t size = fs::file_size(file);
    file = file.lexically_relative(here);
    total += size;
    by_entry[*file.begin()] += size;
  }
  if (total > limit) {
    const auto& [name, size] =
        *std::ranges::max_element(by_entry, {}, [](const auto& entry) { return entry.second; });
    throw UsageError(
        fmt::format("this folder has {} to send, of which {} is {}; the limit is {}. Name what is "
                    "not needed in "
                    ".flowrunignore, or raise --max-upload",
                    format_size(total), format_size(size), name.native(), format_size(limit)));
  }
  for (const fs::path& file : files) {
    fs::create_directories((target / file).parent_path());
    fs::create_symlink(here / file, target / file);
  }
}

void bring_outputs_back(Browser& browser, const RunRecord& run) {
  ArtifactStore& store = browser.artifacts();
  const auto given = browser.catalog().inputs_of(run.id).parameter_values();
  const fs::path folder = load_artifact<std::string>(store, given.at("folder"));
  Document sent = Document::object();
  for (const Artifact& copy : split_list(store, given.at("files")))
    sent = load_document(store, copy);
  const auto write_back = [&](const fs::path& name, const Artifact& file) {
    // What the command left as it was sent may have been changed here since.
    if (sent.contains(name.native()) && artifact_in(sent[name.native()]) == file) return;
    fs::create_directories((folder / name).parent_path());
    export_artifact(store, file, folder / name);
  };

  const TaskRecord task = browser.task(run, "command");
  for (const fs::path output :
       load_artifact<std::vector<std::string>>(store, given.at("outputs"))) {
    const auto kept =
        std::ranges::find(task.artifacts, output.filename().native(), &NamedArtifact::name);
    if (kept == task.artifacts.end() || task.reused()) continue;
    if (store.envelope(kept->artifact).type != type_tag<Directory>()) {
      write_back(output, kept->artifact);
      continue;
    }
    const Document entries = load_document(store, kept->artifact);
    for (const auto& [name, node] : entries.items()) {
      if (const auto file = artifact_in(node)) write_back(path_inside(output, name), *file);
    }
  }
}

}  // namespace flowrun::cli
