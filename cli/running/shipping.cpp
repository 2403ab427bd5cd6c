#include "running/shipping.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <flowrun/artifacts/file.hpp>
#include <flowrun/artifacts/values.hpp>
#include <flowrun/support/error.hpp>
#include <flowrun/support/units.hpp>

#include "code/ignore_rules.hpp"

namespace flowrun::cli {

void gather_working_files(const fs::path& folder, const fs::path& target, std::uint64_t limit) {
  std::vector<fs::path> files = files_not_ignored(folder);
  std::uint64_t total = 0;
  std::map<fs::path, std::uint64_t> by_entry;
  for (fs::path& file : files) {
    const std::uint64_t size = fs::file_size(file);
    file = file.lexically_relative(folder);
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
    fs::create_symlink(folder / file, target / file);
  }
}

void bring_outputs_back(Browser& browser, const RunRecord& run) {
  ArtifactStore& store = browser.artifacts();
  const auto given = browser.catalog().inputs_of(run.id).parameter_values();
  const fs::path folder = load_artifact<std::string>(store, given.at("folder"));
  const TaskRecord task = browser.task(run, "command");
  if (task.artifacts.empty() || !fs::is_directory(folder)) return;
  // A reused output replaces only what another task wrote, and of which the store has a copy.
  const auto resumed = run.resumed_from ? browser.catalog().find_task(
                                              browser.catalog().run(*run.resumed_from), task.name)
                                        : std::nullopt;
  const bool only_missing =
      task.reused() && (!resumed || resumed->origin == task.origin || resumed->artifacts.empty());
  Document sent = Document::object();
  for (const Artifact& copy : split_list(store, task.inputs.back()))
    sent = load_document(store, copy);
  const auto write_back = [&](const fs::path& name, const Artifact& file) {
    // What the command left as it was sent may have been changed here since.
    if (sent.contains(name.native()) && artifact_in(sent[name.native()]) == file) return;
    fs::create_directories((folder / name).parent_path());
    export_artifact(store, file, folder / name);
  };

  for (const fs::path output :
       load_artifact<std::vector<std::string>>(store, given.at("outputs"))) {
    const auto kept =
        std::ranges::find(task.artifacts, output.filename().native(), &NamedArtifact::name);
    if (kept == task.artifacts.end() || (only_missing && fs::exists(folder / output))) continue;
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
