#include <sys/stat.h>

#include <algorithm>
#include <ranges>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <flowrun/support/linux.hpp>
#include <flowrun/support/units.hpp>

#include "flow/command.hpp"

namespace flowrun {
namespace {

using namespace std::chrono_literals;

constexpr auto shortest_save_period = 5s;

struct SavedOutputs {
  static constexpr auto artifact_type = "command-outputs";

  std::map<std::string, Artifact> outputs{};

  void serialize(auto& archive) { archive(CEREAL_NVP(outputs)); }
};

/// At this rate, a log grows more slowly and a checkpoint is written faster. Saving also adds to
/// the store at about this rate at most.
std::chrono::seconds time_at_a_mebibyte_a_second(std::uint64_t bytes) {
  return std::chrono::seconds(bytes >> 20);
}

}  // namespace

Outputs::Stamp Outputs::Stamp::of(const fs::path& path) {
  const auto seconds = [](timespec time) {
    return static_cast<double>(time.tv_sec) + (static_cast<double>(time.tv_nsec) / 1e9);
  };
  struct stat facts{};
  if (::stat(path.c_str(), &facts) != 0) return {};
  return {seconds(facts.st_ctim), seconds(facts.st_mtim),
          static_cast<std::uint64_t>(facts.st_size)};
}

Outputs::Stamps Outputs::stamps_at(const fs::path& path) {
  if (!fs::exists(path)) return {};
  Stamps stamps{{path, Stamp::of(path)}};
  for (const auto& [name, type] : fs::is_directory(path) ? list_folder(path) : FolderListing())
    stamps[path / name] = type == fs::file_type::symlink ? Stamp() : Stamp::of(path / name);
  return stamps;
}

bool Outputs::has_changed_since(const Stamps& stamps, double time) {
  return std::ranges::any_of(stamps, [&](const auto& file) { return file.second.changed >= time; });
}

Outputs::Stamps Outputs::all_stamps() const {
  Stamps stamps;
  for (const Output& output : outputs_) stamps.merge(stamps_at(output.place.path));
  return stamps;
}

Outputs::Outputs(Task& task, const std::vector<Place>& places, std::optional<double> began)
    : task_(&task), next_save_(Clock::now() + shortest_save_period) {
  const auto earlier = task.restore<SavedOutputs>().value_or(SavedOutputs()).outputs;
  for (const Place& place : places) {
    if (task.rank() > 0 && !place.is_private) continue;  // It is rank 0's.
    Stamps found = stamps_at(place.path);
    const auto saved = earlier.find(place.name);
    if (saved != earlier.end()) {
      if (place.is_private) fs::remove_all(place.path);
      // What lies in the user's folder is at least as new as the saved copy.
      if (place.is_private || found.empty())
        export_artifact(task.store(), saved->second, place.path);
      task.keep_artifact(place.name, saved->second);
    }
    if (saved != earlier.end() || (began && has_changed_since(found, *began))) found.clear();
    if (task.rank() == 0) outputs_.push_back({place, std::move(found)});
  }
  saved_ = earlier;
  saved_stamps_ = all_stamps();
}

std::vector<fs::path> Outputs::paths() const {
  std::vector<fs::path> paths;
  paths.reserve(outputs_.size());
  for (const Output& output : outputs_) paths.push_back(output.place.path);
  return paths;
}

Outputs::~Outputs() {
  try {
    if (std::uncaught_exceptions() > 0) commit(store());
  } catch (const std::exception& error) {
    fmt::print(stderr, "flowrun: the newest outputs could not be kept: {}\n", error.what());
  }
}

std::optional<std::set<fs::path>> Outputs::logs_among(const Stamps& stamps,
                                                      const std::vector<int>& writers) {
  std::set<fs::path> open;
  for (const int writer : writers)
    std::ranges::move(files_written_by(writer), std::inserter(open, open.end()));

  const auto earlier = std::exchange(open_since_, {});
  std::set<fs::path> logs;
  for (std::error_code gone; const auto& [path, stamp] : stamps) {
    if (!open.contains(fs::canonical(path, gone))) continue;
    const auto since = open_since_[path] = earlier.contains(path) ? earlier.at(path) : Clock::now();
    const auto longest_write = 5s + time_at_a_mebibyte_a_second(stamp.size);
    if (Clock::now() - since >= std::min<Clock::duration>(longest_write, 10min)) logs.insert(path);
  }
  return logs.size() == open_since_.size() ? std::optional(logs) : std::nullopt;
}

std::uint64_t Outputs::unsaved_bytes(const Stamps& stamps) const {
  std::uint64_t bytes = 0;
  for (const auto& [path, stamp] : stamps) {
    if (!stored_files_.contains(path) || stored_files_.at(path).first != stamp) bytes += stamp.size;
  }
  return bytes;
}

void Outputs::try_to_save(const std::vector<int>& writers) {
  const Clock::time_point start = Clock::now();
  Clock::duration period =
      std::clamp<Clock::duration>((start - began_) / 4, shortest_save_period, 2min);
  try {
    const Stamps stamps = all_stamps();
    const std::uint64_t bytes = unsaved_bytes(stamps);
    const auto logs = logs_among(stamps, writers);
    if (!logs) {
      period = 1s;
    } else if (fs::space(task_->scratch()).available < 4 * bytes) {
      task_->notice("outputs are not saved while their command runs, since the disk is too full");
    } else if (stamps != saved_stamps_) {
      const OwnerScope owner(task_->checkpoint_owner());
      const auto artifacts = store();
      Stamps after = all_stamps();
      for (const fs::path& log : *logs) after[log] = stamps.at(log);
      const bool held_still = after == stamps;
      if (held_still) {
        commit(artifacts);
        saved_stamps_ = stamps;
      }
      period = std::clamp<Clock::duration>(time_at_a_mebibyte_a_second(bytes),
                                           held_still ? period : 1s, 30min);
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a file has just been removed,
    // or the store is out of reach. The command goes on, and the last save reports what is wrong.
  }
  next_save_ = Clock::now() + std::max(period, 10 * (Clock::now() - start));
}

std::vector<std::string> Outputs::keep() {
  stored_files_.clear();  // A write through a memory map may change no stamp.
  task_->store().step_has_ended();
  const auto artifacts = store();
  std::vector<std::string> missing;
  for (const auto& [place, before] : outputs_) {
    if (artifacts.contains(place.name)) {
      task_->keep_artifact(place.name, artifacts.at(place.name));
    } else {
      missing.push_back(place.path);
    }
  }
  return missing;
}

std::map<std::string, Artifact> Outputs::store() {
  std::map<std::string, Artifact> artifacts;
  StoredFiles stored;
  for (const auto& [place, before] : outputs_) {
    if (const Stamps now = stamps_at(place.path); now.empty() || now == before) continue;
    const auto earlier = saved_.find(place.name);
    const bool is_folder = fs::is_directory(place.path);
    Document saved_files = Document::object();
    if (earlier != saved_.end() && is_killed_) {
      const bool was_folder =
          task_->store().envelope(earlier->second).type == type_tag<Directory>();
      saved_files = was_folder ? load_document(task_->store(), earlier->second)
                               : Document{{".", artifact_node(earlier->second)}};
    }
    const auto save = [&](ArtifactStore& batch, const std::string& name) {
      const fs::path file = is_folder ? place.path / name : place.path;
      const auto saved = artifact_in(saved_files.value(name, Document()));
      return saved && is_cut_short(file, *saved) ? *saved : store_file(batch, file, stored);
    };
    artifacts[place.name] =
        is_folder ? save_folder(task_->store(), place.path,
                                with_inner_links(place.path, list_folder(place.path)), save)
                  : save(task_->store(), ".");
  }
  stored_files_ = std::move(stored);
  return artifacts;
}

// Checkpoints hardly vary in size, but notes and logs do.
bool Outputs::is_cut_short(const fs::path& file, const Artifact& saved) const {
  const Stamp stamp = Stamp::of(file);
  const std::uint64_t whole = task_->store().envelope(saved).size;
  return stamp.size == 0 || (whole >= (1U << 20) && stamp.size < whole / 100 * 99);
}

Artifact Outputs::store_file(ArtifactStore& batch, const fs::path& path,
                             StoredFiles& stored) const {
  const Stamp stamp = Stamp::of(path);
  if (const auto known = stored_files_.find(path);
      known != stored_files_.end() && known->second.first == stamp)
    return stored.insert(*known).first->second.second;
  // A file that is very new may be written again within the same tick of its file system's clock.
  const bool has_settled = unix_time() - stamp.changed > 2 && !open_since_.contains(path);
  Artifact artifact = save_artifact(batch, File(path));
  if (has_settled) stored[path] = {stamp, artifact};
  return artifact;
}

void Outputs::commit(const std::map<std::string, Artifact>& artifacts) {
  if (artifacts == saved_) return;
  for (const auto& [name, artifact] : artifacts) task_->keep_artifact(name, artifact);
  task_->checkpoint(SavedOutputs{artifacts});
  saved_ = artifacts;
}

}  // namespace flowrun
