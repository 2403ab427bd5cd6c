#include "runtime/known_files.hpp"

#include <unistd.h>

#include <nlohmann/json.hpp>

#include <flowrun/artifacts/file.hpp>
#include <flowrun/artifacts/values.hpp>
#include <flowrun/support/stamps.hpp>

namespace flowrun {
namespace {

/// Whether all of a file, or of a folder, is there to be read.
bool is_readable(const fs::path& path, bool is_folder) try {
  if (::access(path.c_str(), R_OK) != 0) return false;
  if (!is_folder) return fs::is_regular_file(path);
  return std::ranges::all_of(list_folder(path), [&](const auto& entry) {
    return entry.second != fs::file_type::regular || is_readable(path / entry.first, false);
  });
} catch (const fs::filesystem_error&) {
  return false;
}

/// Of a folder only its name is stored, and of a link only its text.
std::uint64_t stamp_of(const fs::path& path, fs::file_type type, Stamper& stamper) {
  if (type == fs::file_type::regular) return stamper.stamp(path);
  return Digest::of(type == fs::file_type::symlink ? fs::read_symlink(path).native() : "").prefix();
}

/// A long write, or one through a memory map, changes a file's stamp only when it begins.
bool is_at_rest(const fs::path& file) {
  return unix_time() - change_time_of(file) > 60 || has_no_writer(file);
}

}  // namespace

/// What was last stored from a path.
struct KnownFiles::Note {
  Artifact artifact{};
  /// The parameter that it was, or was an element of.
  Artifact parameter{};
  /// By their names in the folder. A lone file has the empty name.
  std::map<std::string, std::uint64_t> stamps{};

  FLOWRUN_FIELDS(artifact, parameter, stamps)
};

fs::path KnownFiles::note_file(const fs::path& path) const {
  return finder_->store().stamps() / Digest::of(path.lexically_normal().native()).hex();
}

KnownFiles::Note KnownFiles::note_on(const fs::path& path) try {
  // Giving a parameter again is how its damaged blobs are mended.
  if (!fs::exists(note_file(path)) || store_->blobs().has_lost_any()) return {};
  auto note = decode<Note>(read_file(note_file(path)));
  return finder_->catalog().has_parameter(note.parameter) ? note : Note();
} catch (const Error&) {
  return {};
}

KnownFiles::Note KnownFiles::save(const fs::path& path, bool is_folder, const Note& earlier) {
  // The codecs say what is wrong.
  if (is_folder && !fs::is_directory(path)) return {save_artifact(*store_, Directory(path))};
  if (!is_folder && !fs::is_regular_file(path)) return {save_artifact(*store_, File(path))};

  const FolderListing listing =
      is_folder ? list_folder(path) : FolderListing{{"", fs::file_type::regular}};
  const auto file_of = [&](const std::string& name) { return is_folder ? path / name : path; };
  Note note;
  Stamper stamper;
  for (const auto& [name, type] : listing)
    note.stamps[name] = stamp_of(file_of(name), type, stamper);
  const auto is_known = [&](const auto& entry) {
    const auto found = earlier.stamps.find(entry.first);
    return found != earlier.stamps.end() && found->second == entry.second &&
           entry.second != Stamper::no_stamp;
  };
  if (!listing.empty() && earlier.stamps.size() == listing.size() &&
      std::ranges::all_of(note.stamps, is_known))
    return earlier;

  stamper.await_next_tick();
  const bool was_folder = !earlier.stamps.empty() && !earlier.stamps.contains("");
  const Document entries = was_folder ? load_document(*store_, earlier.artifact) : Document();
  const auto save_file = [&](ArtifactStore& batch, const std::string& name) {
    auto& entry = *note.stamps.find(name);
    if (is_known(entry)) return artifact_in(entries.at(name)).value();
    if (!is_at_rest(file_of(name))) entry.second = Stamper::no_stamp;
    return save_artifact(batch, File(file_of(name)));
  };
  note.artifact =
      is_folder ? save_folder(*store_, path, listing, save_file) : save_file(*store_, "");
  return note;
}

Artifact KnownFiles::save(const std::vector<std::string>& paths, bool are_folders,
                          FunctionRef<Artifact(std::span<const Artifact>)> parameter) {
  std::vector<Note> notes;
  std::vector<Artifact> artifacts;
  for (const std::string& path : paths) {
    try {
      artifacts.push_back(notes.emplace_back(save(path, are_folders, note_on(path))).artifact);
    } catch (const std::exception& error) {
      if (is_readable(path, are_folders)) throw;
      throw UsageError(error.what());
    }
  }
  Artifact whole = parameter(artifacts);
  fs::create_directories(finder_->store().stamps());
  for (std::size_t i = 0; i < paths.size(); ++i) {
    if (artifacts[i].inline_envelope() || notes[i].parameter == whole) continue;
    notes[i].parameter = whole;
    PendingFile file(finder_->store().stamps());
    file.write(encode(notes[i]));
    file.publish(note_file(paths[i]));
  }
  return whole;
}

}  // namespace flowrun
