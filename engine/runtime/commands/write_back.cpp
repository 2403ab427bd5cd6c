#include <ranges>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <flowrun/artifacts/file.hpp>
#include <flowrun/artifacts/values.hpp>
#include <flowrun/support/user.hpp>

#include "runtime/commands/given_command.hpp"

namespace flowrun {
namespace {

/// As in a stored folder, but by paths from the command's folder.
using Entries = std::map<fs::path, Document>;

Entries entries_of(const ArtifactStore& store, const Artifact& artifact, const fs::path& path) {
  if (store.envelope(artifact).type != type_tag<Directory>())
    return {{path, artifact_node(artifact)}};
  Entries entries;
  const Document stored = load_document(store, artifact);
  for (const auto& [name, node] : stored.items()) entries[path_inside(path, name)] = node;
  return entries;
}

std::optional<Artifact> artifact_for(const TaskRecord& task, const fs::path& output) {
  const auto kept =
      std::ranges::find(task.artifacts, output.filename().native(), &NamedArtifact::name);
  return kept == task.artifacts.end() ? std::nullopt : std::optional(kept->artifact);
}

class WriteBack {
 public:
  WriteBack(ArtifactStore& store, fs::path folder, Entries sent, std::vector<TaskRecord> earlier,
            bool is_continued)
      : store_(&store),
        folder_(std::move(folder)),
        sent_(std::move(sent)),
        earlier_(std::move(earlier)),
        is_continued_(is_continued) {}

  /// A folder of the user's where the command has made a file, or the output as a file where it has
  /// made a folder.
  std::optional<fs::path> obstacle(const fs::path& output, const Artifact& made) const {
    const bool is_folder = store_->envelope(made).type == type_tag<Directory>();
    if (is_folder && fs::is_regular_file(folder_ / output)) return output;
    for (const auto& [path, node] : entries_of(*store_, made, output)) {
      if (node.is_binary() && fs::is_directory(fs::symlink_status(folder_ / path))) return path;
    }
    return std::nullopt;
  }

  /// Stores the files that `write` would replace and that were neither sent nor written back.
  std::optional<Artifact> rescue(const fs::path& output, const Artifact& made) const {
    const auto known = known_versions(output, earlier_.size());
    FolderListing listing;
    for (const auto& [path, node] : changes(output, made)) {
      if (!fs::is_regular_file(fs::symlink_status(folder_ / path))) continue;
      const Document here = entry_at(path);
      if (here == node || known.contains({path, here})) continue;
      if (path == output) return artifact_in(here);
      listing[path.lexically_relative(output)] = fs::file_type::regular;
    }
    return listing.empty() ? std::nullopt
                           : std::optional(save_folder(*store_, folder_ / output, listing));
  }

  void write(const fs::path& output, const Artifact& made) const {
    const Entries changed = changes(output, made);
    if (store_->envelope(made).type != type_tag<Directory>()) {
      if (!changed.empty()) export_artifact(*store_, made, folder_ / output);
      return;
    }
    repeat_removals(output, entries_of(*store_, made, output));
    Document entries = Document::object();
    for (const auto& [path, node] : changed)
      entries[path.lexically_relative(output).native()] = node;
    export_entries(*store_, entries, folder_ / output);
  }

 private:
  bool is_as_sent(const Entries::value_type& entry) const {
    return sent_.contains(entry.first) && sent_.at(entry.first) == entry.second;
  }

  bool is_behind_link(const fs::path& output, const fs::path& path) const {
    const fs::path plain = fs::weakly_canonical(folder_ / output) / path.lexically_relative(output);
    return path != output && fs::weakly_canonical(plain.parent_path()) != plain.parent_path();
  }

  /// What the command left as it was sent may have been changed here since, and is left alone.
  /// But a link that is replaced must give way to all that lay behind it.
  Entries changes(const fs::path& output, const Artifact& made) const {
    const Entries all = entries_of(*store_, made, output);
    Entries changed = all;
    std::erase_if(changed, [&](const auto& entry) {
      const auto& [path, node] = entry;
      if (!node.is_null() && is_behind_link(output, path))
        return is_as_sent(entry) || entry_at(path) == node;
      return node.is_null() ? fs::is_directory(folder_ / path) : is_as_sent(entry);
    });
    const auto replaces_link = [&](const auto& entry) {
      return is_behind_link(output, entry.first);
    };
    return std::ranges::any_of(changed, replaces_link) ? all : changed;
  }

  /// What so many earlier runs made. What was sent counts only for a first run, since a resumed
  /// command may have been given saved outputs instead.
  std::set<std::pair<fs::path, Document>> known_versions(const fs::path& output,
                                                         std::size_t runs_back) const {
    std::set<std::pair<fs::path, Document>> known;
    for (const auto& entry : sent_) {
      const bool is_in_output =
          entry.first == output || entry.first.native().starts_with(output.native() + "/");
      if (is_in_output && earlier_.empty()) known.insert(entry);
    }
    for (const TaskRecord& task : earlier_ | std::views::take(runs_back)) {
      if (const auto artifact = artifact_for(task, output)) {
        for (const auto& entry : entries_of(*store_, *artifact, output)) known.insert(entry);
      }
    }
    return known;
  }

  Document entry_at(const fs::path& path) const {
    if (fs::is_symlink(folder_ / path)) return fs::read_symlink(folder_ / path).native();
    if (!fs::is_regular_file(folder_ / path)) return nullptr;
    return artifact_node(save_artifact(*store_, File(folder_ / path)));
  }

  /// Removes what the command has removed, but only if it is here exactly as the store has it, and
  /// not behind a link.
  void repeat_removals(const fs::path& output, const Entries& made) const {
    const auto known = known_versions(output, is_continued_ ? 1 : 0);
    std::error_code not_empty;
    for (const auto& [path, node] : known | std::views::reverse) {
      if (made.contains(path) || is_behind_link(output, path) || entry_at(path) != node) continue;
      for (fs::path gone = path; gone != output && !made.contains(gone);
           gone = gone.parent_path()) {
        if (!fs::remove(folder_ / gone, not_empty)) break;
      }
    }
  }

  ArtifactStore* store_;
  fs::path folder_;
  Entries sent_;
  std::vector<TaskRecord> earlier_;
  /// Whether the command was given what the newest of them had saved.
  bool is_continued_;
};

/// The same task in the runs that this one resumes, newest first.
std::vector<TaskRecord> earlier_tasks(Catalog& catalog, RunRecord run, const std::string& name) {
  std::vector<TaskRecord> tasks;
  while (run.resumed_from) {
    run = catalog.run(*run.resumed_from);
    if (auto task = catalog.find_task(run, name)) tasks.push_back(*std::move(task));
  }
  return tasks;
}

}  // namespace

void bring_outputs_back(Finder& finder, const RunRecord& run, const Secrets& secrets) {
  const TemporaryFolder scratch(finder.store().scratch());
  ArtifactStore store(finder.artifacts().blobs(), scratch.path());
  store.mask(secrets);
  TaskRecord task = finder.task(run, "command");
  if (task.artifacts.empty()) return;
  const std::vector<Artifact> copies = split_list(store, task.inputs.back());
  if (copies.empty() && !task.reused()) return;
  const RunInputs inputs = finder.catalog().inputs_of(run.id);
  const auto given = inputs.parameter_values();
  const fs::path folder = load_artifact<std::string>(store, given.at("folder"));
  if (!fs::is_directory(folder)) {
    tell(fmt::format("flowrun: {} is gone, so the outputs are only in the store\n",
                     folder.native()));
    return;
  }

  const std::vector<TaskRecord> earlier = earlier_tasks(finder.catalog(), run, task.name);
  // A reused output replaces only what another task wrote.
  const bool only_missing = task.reused() && (earlier.empty() || earlier[0].origin == task.origin ||
                                              earlier[0].artifacts.empty());
  const bool is_continued =
      !task.reused() && !earlier.empty() && earlier[0].checkpoint && earlier[0].key == task.key &&
      earlier[0].fingerprint == task.fingerprint && inputs.forced_steps.empty();
  const WriteBack write_back(store, folder,
                             task.reused() ? Entries() : entries_of(store, copies[0], ""), earlier,
                             is_continued);
  for (const fs::path output :
       load_artifact<std::vector<std::string>>(store, given.at("outputs"))) {
    const std::optional<Artifact> made = artifact_for(task, output);
    if (!made || (only_missing && fs::exists(folder / output))) continue;
    if (const auto path = write_back.obstacle(output, *made)) {
      tell(fmt::format("flowrun: your {} is in the way, so {} is only in the store, as {}/{}/{}\n",
                       path->native(), output.native(), run.name(), task.name,
                       output.filename().native()));
      continue;
    }
    if (const auto replaced = write_back.rescue(output, *made)) {
      std::string name = output.filename().native() + "-replaced";
      while (artifact_for(task, name)) name += "-again";
      task.artifacts.push_back({name, *replaced});
      finder.catalog().transaction([&] { finder.catalog().save(task); });
      tell(fmt::format("flowrun: what this replaces of your {} is kept as {}/{}/{}\n",
                       output.native(), run.name(), task.name, name));
    }
    write_back.write(output, *made);
  }
}

}  // namespace flowrun
