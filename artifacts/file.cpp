#include <fcntl.h>

#include <algorithm>
#include <fstream>
#include <sstream>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <flowrun/artifacts/document.hpp>
#include <flowrun/artifacts/file.hpp>
#include <flowrun/artifacts/kept_copies.hpp>
#include <flowrun/support/error.hpp>
#include <flowrun/support/text.hpp>
#include <flowrun/support/units.hpp>

namespace flowrun {
namespace {

/// Gives its permissions.
fs::perms require(const fs::path& path, fs::file_type type, std::string_view noun) {
  std::error_code error;
  const fs::file_status found = fs::status(path, error);
  if (found.type() == type) return found.permissions();
  const std::string reason = error ? error.message() : fmt::format("it is not a {}", noun);
  throw Error(fmt::format("cannot store the {} {}: {}", noun, path.native(), reason));
}

unsigned mode_of(const Envelope& file) { return file.executable ? 0777 : 0666; }

bool may_hold_secrets(const ArtifactStore& store, std::uint64_t size) {
  return !store.secrets().values.empty() && size <= (16U << 20);
}

bool is_text(std::string_view bytes) { return bytes.find('\0') == std::string_view::npos; }

void read_with_secrets(const ArtifactStore& store, const Envelope& source,
                       const ChunkHandler& handle) {
  if (!may_hold_secrets(store, source.size)) {
    store.read(source, handle);
    return;
  }
  const std::string bytes(store.payload(source).bytes);
  handle(is_text(bytes) ? store.secrets().with_values(bytes) : bytes);
}

void write_atomically(const ArtifactStore& store, const Envelope& source, const fs::path& target) {
  PendingFile file(fs::absolute(target).parent_path(), mode_of(source));
  read_with_secrets(store, source, [&](std::string_view chunk) { file.write(chunk); });
  file.publish(target);
}

/// For a task's private copy, which may well be gone before it has to reach the disk.
void write_directly(const ArtifactStore& store, const Envelope& source, const fs::path& target) {
  const Descriptor file = open_file(target, O_WRONLY | O_CREAT | O_EXCL, mode_of(source));
  read_with_secrets(store, source,
                    [&](std::string_view chunk) { write_all(file.get(), chunk, target.native()); });
}

/// Makes the folders that lead to the entry, in place of any link or file on the way.
fs::path make_way_for(const fs::path& folder, const fs::path& name) {
  fs::path path = path_inside(folder, name);
  fs::path parent = folder;
  for (const fs::path& part : name.parent_path()) {
    parent /= part;
    if (fs::is_directory(fs::symlink_status(parent))) continue;
    fs::remove(parent);
    fs::create_directory(parent);
  }
  return path;
}

void write_entries(const ArtifactStore& store, const Document& entries, const fs::path& target,
                   decltype(write_directly)* write_one) {
  if (!entries.is_object()) throw Error("a stored folder is damaged: it has no list of files");
  fs::create_directories(target);
  for (const auto& [name, node] : entries.items()) {
    if (const auto file = artifact_in(node)) {
      write_one(store, store.envelope(*file), make_way_for(target, name));
    } else if (!node.is_string()) {
      make_way_for(target, name + "/");
    } else if (const fs::path link = make_way_for(target, name);
               !fs::is_directory(fs::symlink_status(link))) {
      fs::remove(link);
      fs::create_symlink(node.get<std::string>(), link);
    }
  }
}

void copy_out(const ArtifactStore& store, const Artifact& artifact, const fs::path& target,
              decltype(write_directly)* write_one) {
  const Envelope envelope = store.envelope(artifact);
  if (envelope.type == Codec<Directory>::type()) {
    write_entries(store, load_document(store, artifact), target, write_one);
  } else {
    write_one(store, envelope, target);
  }
}

}  // namespace

namespace detail {

struct OnDisk::State {
  fs::path path;
  std::optional<Stored> stored;
};

OnDisk::OnDisk(fs::path path) : state_(std::make_shared<State>(std::move(path))) {}

OnDisk::OnDisk(ArtifactStore& store, const Artifact& artifact)
    : state_(std::make_shared<State>("", Stored{&store, artifact, store.envelope(artifact)})) {}

const fs::path& OnDisk::path() const {
  static const fs::path nowhere;
  if (!state_) return nowhere;
  if (const Stored* stored = untouched()) {
    const auto place_in = [&](const fs::path& folder) {
      const std::string& name = stored->envelope.file_name;
      return name.empty() ? folder : path_inside(folder, name);
    };
    const fs::path folder = private_copy(*stored->store, stored->artifact, [&](const fs::path& to) {
      copy_out(*stored->store, stored->artifact, place_in(to), write_directly);
    });
    *state_ = {.path = place_in(folder), .stored = std::nullopt};
  }
  return state_->path;
}

const OnDisk::Stored* OnDisk::untouched() const {
  return state_ && state_->stored ? &*state_->stored : nullptr;
}

}  // namespace detail

std::string File::name() const {
  return untouched() ? untouched()->envelope.file_name : path().filename().native();
}

std::uint64_t File::size() const {
  return untouched() ? untouched()->envelope.size : fs::file_size(path());
}

std::unique_ptr<std::istream> File::open() const {
  const Stored* stored = untouched();
  if (stored && !stored->envelope.blob) {
    return std::make_unique<std::istringstream>(stored->envelope.data);
  }
  const fs::path source = stored ? stored->store->blobs().fetch(*stored->envelope.blob) : path();
  auto stream = std::make_unique<std::ifstream>(source, std::ios::binary);
  if (!*stream) throw_system_error("open", source.native());
  return stream;
}

std::string File::read() const {
  const Stored* stored = untouched();
  return stored ? std::string(stored->store->payload(stored->envelope).bytes) : read_file(path());
}

Artifact Codec<File>::save(ArtifactStore& store, const File& file) {
  // A file that a client read from another store is copied, or its blobs would be missing here.
  if (const auto* held = file.untouched(); held && held->store == &store) return held->artifact;
  const fs::perms permissions = require(file.path(), fs::file_type::regular, "file");
  const std::uint64_t size = file.size();
  const Envelope envelope{
      .type = type(),
      .format = std::string(formats::bytes),
      .preview = fmt::format("{} ({})", one_line(file.name(), 60), format_size(size)),
      .file_name = file.name(),
      .executable = (permissions & fs::perms::owner_exec) != fs::perms::none,
      .size = size};
  // Only a payload that is given whole is searched for secrets.
  if (may_hold_secrets(store, size)) {
    if (const std::string bytes = file.read(); is_text(bytes)) return store.put(envelope, bytes);
  }
  return store.put_file(envelope, file.path());
}

Artifact Codec<Directory>::save(ArtifactStore& store, const Directory& directory) {
  if (const auto* held = directory.untouched(); held && held->store == &store)
    return held->artifact;
  require(directory.path(), fs::file_type::directory, "folder");
  return save_folder(store, directory.path(), list_folder(directory.path()));
}

bool is_kept_as_link(const fs::path& path) {
  if (!fs::is_symlink(path)) return false;
  std::error_code error;
  const fs::path target = fs::canonical(path, error);
  if (error) return true;
  // The way to the link may lead through other links, so each folder on it is looked up.
  for (fs::path above = fs::absolute(path); above.has_relative_path();) {
    above = above.parent_path();
    if (*fs::canonical(above).lexically_relative(target).begin() != "..") return true;
  }
  return false;
}

FolderListing list_folder(const fs::path& folder) {
  FolderListing listing;
  const std::size_t prefix = (folder / "").native().size();
  fs::recursive_directory_iterator walk(folder, fs::directory_options::follow_directory_symlink);
  for (const fs::directory_entry& entry : walk) {
    const std::string name = entry.path().native().substr(prefix);
    if (entry.path().filename() == ".flowrun") {  // A store would be copied into itself.
      walk.disable_recursion_pending();
    } else if (entry.is_symlink() && is_kept_as_link(entry.path())) {
      walk.disable_recursion_pending();
      listing[name] = fs::file_type::symlink;
    } else if (entry.is_directory() || entry.is_regular_file()) {
      listing[name] = entry.is_directory() ? fs::file_type::directory : fs::file_type::regular;
    }
  }
  return listing;
}

FolderListing with_inner_links(const fs::path& folder, const FolderListing& listing) {
  const auto is_inner_link = [&](const fs::path& name) {
    if (!fs::is_symlink(folder / name)) return false;
    const fs::path target = name.parent_path() / fs::read_symlink(folder / name) / "";
    const fs::path start = target.lexically_normal().parent_path();
    if (!fs::is_directory(folder / name)) return listing.contains(start);
    const std::string prefix = name / "";
    for (auto below = listing.lower_bound(prefix);
         below != listing.end() && below->first.starts_with(prefix); ++below) {
      if (below->second != fs::file_type::directory &&
          !listing.contains(start / below->first.substr(prefix.size())))
        return false;
    }
    return start.is_relative() && !start.native().starts_with("..");
  };
  std::map<fs::path, bool> is_link;
  FolderListing kept;
  for (const auto& entry : listing) {
    std::string name = entry.first;
    fs::file_type type = entry.second;
    for (fs::path above = name; !above.empty(); above = above.parent_path()) {
      if (!is_link.contains(above)) is_link[above] = is_inner_link(above);
      if (!is_link[above]) continue;
      name = above;
      type = fs::file_type::symlink;
    }
    kept[name] = type;
  }
  return kept;
}

// A directory is an object from relative paths to files, to null for a folder, and to a link's
// text.
Artifact save_folder(ArtifactStore& store, const fs::path& folder, const FolderListing& listing,
                     const SaveFile& save_file) {
  Document entries = Document::object();
  std::size_t files = 0;
  std::uint64_t bytes = 0;
  store.in_batches([&](ArtifactStore& batch) {
    for (const auto& [name, type] : listing) {
      const fs::path path = folder / name;
      Document& node = entries[name];
      if (type == fs::file_type::symlink) node = fs::read_symlink(path).native();
      if (type != fs::file_type::regular) continue;
      node =
          artifact_node(save_file ? save_file(batch, name) : Codec<File>::save(batch, File(path)));
      ++files;
      bytes += fs::file_size(path);
    }
  });
  return save_document(store, std::move(entries), Codec<Directory>::type(),
                       fmt::format("{} ({})", counted(files, "file"), format_size(bytes)));
}

fs::path path_inside(const fs::path& folder, const fs::path& name) {
  // The system would take a NUL for the name's end, and so see other parts than we do.
  if (name.empty() || name.is_absolute() || std::ranges::count(name, "..") > 0 ||
      name.native().find('\0') != std::string::npos) {
    throw Error(
        fmt::format("the stored name '{}' leads out of its folder", one_line(name.native(), 200)));
  }
  return folder / name;
}

void export_artifact(const ArtifactStore& store, const Artifact& artifact, const fs::path& target) {
  fs::create_directories(fs::absolute(target).parent_path());
  copy_out(store, artifact, target, write_atomically);
}

void export_entries(const ArtifactStore& store, const Document& entries, const fs::path& target) {
  write_entries(store, entries, target, write_atomically);
}

}  // namespace flowrun
