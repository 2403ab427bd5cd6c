#include "running/shipping.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <flowrun/artifacts/file.hpp>
#include <flowrun/artifacts/values.hpp>
#include <flowrun/support/error.hpp>
#include <flowrun/support/text.hpp>
#include <flowrun/support/units.hpp>

#include "code/ignore_rules.hpp"
#include "console.hpp"

namespace flowrun::cli {
namespace {

FolderListing list_inputs(const fs::path& folder, const std::vector<std::string>& inputs) {
  FolderListing listing;
  for (const fs::path input : inputs) {
    listing[input] = fs::status(folder / input).type();
    if (!fs::is_directory(folder / input)) continue;
    for (const auto& [name, type] : list_folder(folder / input)) listing[input / name] = type;
  }
  return listing;
}

void check_size(const fs::path& folder, const FolderListing& listing, std::uint64_t limit) {
  std::uint64_t total = 0;
  std::map<fs::path, std::uint64_t> by_entry;
  for (const auto& [name, type] : listing) {
    const std::uint64_t size = type == fs::file_type::regular ? fs::file_size(folder / name) : 0;
    total += size;
    by_entry[*fs::path(name).begin()] += size;
  }
  if (total <= limit) return;
  const auto& [name, size] =
      *std::ranges::max_element(by_entry, {}, [](const auto& entry) { return entry.second; });
  throw UsageError(fmt::format(
      "this folder has {} to send, of which {} is {}; the limit is {}. Name what is not needed in "
      ".flowrunignore, or raise --max-upload",
      format_size(total), format_size(size), name.native(), format_size(limit)));
}

/// The topmost files and folders of which nothing is listed.
std::vector<std::string> left_out_of(const fs::path& folder, const FolderListing& listing) {
  std::set<fs::path> entered{""};
  for (const auto& [name, type] : listing) {
    for (fs::path above = name; entered.insert(above = above.parent_path()).second;) {
    }
  }
  std::set<std::string> names;
  for (std::error_code error; const fs::path& inner : entered) {
    for (const fs::directory_entry& entry : fs::directory_iterator(folder / inner)) {
      const fs::path name = inner / entry.path().filename();
      const bool is_folder = entry.is_directory(error);
      if (listing.contains(name) || entered.contains(name) || name.filename() == ".git" ||
          name.filename() == ".flowrun" || (is_folder && fs::is_empty(entry, error)))
        continue;
      names.insert(one_line(name.native()) + (is_folder ? "/" : ""));
    }
  }
  std::vector<std::string> sorted(names.begin(), names.end());
  std::ranges::stable_sort(
      sorted, {}, [](const std::string& name) {  // What may be missed goes first.
        return name.ends_with("__pycache__/") ? SIZE_MAX : name.find('/') < name.size() - 1;
      });
  return sorted;
}

}  // namespace

Artifact store_working_files(ArtifactStore& store, const fs::path& folder,
                             const std::vector<std::string>& inputs, std::uint64_t limit) {
  FolderListing named = list_inputs(folder, inputs);
  FolderListing listing;
  for (const fs::path& file : files_not_ignored(folder)) {
    const std::string name = file.lexically_relative(folder);
    if (!named.contains(name))
      listing[name] = is_kept_as_link(file) ? fs::file_type::symlink : fs::file_type::regular;
  }
  check_size(folder, listing, limit);
  std::erase_if(listing, [&](const auto& entry) {
    if (store.secrets().values.empty() || entry.second != fs::file_type::regular) return false;
    const auto secret = store.secrets().found_in(MappedFile(folder / entry.first).bytes());
    if (secret) tell(fmt::format("flowrun: {} holds the secret {}\n", entry.first, *secret));
    return secret.has_value();
  });
  listing.merge(named);
  if (const auto names = left_out_of(folder, listing); !names.empty()) {
    tell(fmt::format("flowrun: left out of what is sent: {} (--input PATH brings one along)\n",
                     list_briefly(names, 12)));
  }
  return save_folder(store, folder, listing);
}

void bring_outputs_back(Browser& browser, const RunRecord& run) {
  ArtifactStore& store = browser.artifacts();
  const auto given = browser.catalog().inputs_of(run.id).parameter_values();
  const fs::path folder = load_artifact<std::string>(store, given.at("folder"));
  const TaskRecord task = browser.task(run, "command");
  if (task.artifacts.empty()) return;
  if (!fs::is_directory(folder)) {
    tell(fmt::format("flowrun: {} is gone, so the outputs are only in the store\n",
                     folder.native()));
    return;
  }
  // A reused output replaces only what another task wrote, and of which the store has a copy.
  const auto resumed = run.resumed_from ? browser.catalog().find_task(
                                              browser.catalog().run(*run.resumed_from), task.name)
                                        : std::nullopt;
  const bool only_missing =
      task.reused() && (!resumed || resumed->origin == task.origin || resumed->artifacts.empty());
  Document sent = Document::object();
  for (const Artifact& copy : split_list(store, task.inputs.back()))
    sent = load_document(store, copy);
  // What the command left as it was sent may have been changed here since.
  const auto is_as_sent = [&](const fs::path& name, const Document& node) {
    return sent.contains(name.native()) && sent[name.native()] == node;
  };

  for (const fs::path output :
       load_artifact<std::vector<std::string>>(store, given.at("outputs"))) {
    const auto kept =
        std::ranges::find(task.artifacts, output.filename().native(), &NamedArtifact::name);
    if (kept == task.artifacts.end() || (only_missing && fs::exists(folder / output))) continue;
    if (store.envelope(kept->artifact).type == type_tag<Directory>()) {
      Document entries = load_document(store, kept->artifact);
      std::erase_if(entries.get_ref<Document::object_t&>(), [&](const auto& entry) {
        return is_as_sent(output / entry.first, entry.second);
      });
      export_entries(store, entries, folder / output);
    } else if (!is_as_sent(output, artifact_node(kept->artifact))) {
      export_artifact(store, kept->artifact, folder / output);
    }
  }
}

}  // namespace flowrun::cli
