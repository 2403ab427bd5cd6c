#pragma once

#include <iosfwd>
#include <map>
#include <memory>

#include <flowrun/artifacts/document.hpp>
#include <flowrun/artifacts/kinds.hpp>

namespace flowrun {

namespace detail {

/// Something on disk, or in a store and copied out when its path is first asked for. Stored files
/// are never handed out by path, since a step could write to them.
class OnDisk {
 public:
  OnDisk() = default;
  /// Stands for whatever is at `path` at the time when this object is stored.
  explicit OnDisk(fs::path path);
  OnDisk(ArtifactStore& store, const Artifact& artifact);

  /// For a step's input, a private copy that lasts as long as the task.
  const fs::path& path() const;

 protected:
  struct Stored {
    ArtifactStore* store;
    Artifact artifact;
    Envelope envelope;
  };
  /// Null once there is a path, because what is there may have been changed.
  const Stored* untouched() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace detail

/// A file as an artifact, streamed in and out of the store. Its content, its name and whether it is
/// executable count; its times do not.
class File : public detail::OnDisk {
 public:
  using OnDisk::OnDisk;

  /// The file's name, without its folder.
  std::string name() const;
  /// In bytes.
  std::uint64_t size() const;
  /// Reads straight from the store, with no copy.
  std::unique_ptr<std::istream> open() const;
  /// Reads the whole file into memory.
  std::string read() const;

 private:
  friend Codec<File>;
};

/// A folder and all that it holds as an artifact. Each file is stored once. Links are followed,
/// but one that is broken or leads in a circle is kept as a link. Pipes and sockets are left out.
class Directory : public detail::OnDisk {
 public:
  using OnDisk::OnDisk;

 private:
  friend Codec<Directory>;
};

template <>
struct Codec<File> {
  static std::string type() { return "file"; }
  static Artifact save(ArtifactStore& store, const File& file);
  static File load(ArtifactStore& store, const Artifact& artifact) { return {store, artifact}; }
};

template <>
struct Codec<Directory> {
  static std::string type() { return "directory"; }
  static Artifact save(ArtifactStore& store, const Directory& directory);
  static Directory load(ArtifactStore& store, const Artifact& artifact) {
    return {store, artifact};
  }
};

// The rest is internal to flowrun: any release may change it.

/// What is stored of a folder, by paths from it: each is `regular`, a `directory` or a `symlink`.
using FolderListing = std::map<std::string, fs::file_type>;
FolderListing list_folder(const fs::path& folder);
/// Lists as a link each relative link that leads to something else in the listing, such as `latest`
/// among checkpoints.
FolderListing with_inner_links(const fs::path& folder, const FolderListing& listing);
/// Whether the path is a link that is broken, or that leads to a folder above it.
bool is_kept_as_link(const fs::path& path);

/// The files below `folder` that may be stored or sent, and the links there that cannot be
/// followed. They are those that git does not ignore, by any of its rules. The folder's
/// .flowrunignore names more, and with `!PATTERN` overrules git. If `only` is not empty, only those
/// paths are looked at.
std::vector<fs::path> files_not_ignored(const fs::path& folder,
                                        const std::vector<std::string>& only = {});

/// Gives the artifact of the listing's file with this name. What it stores, it must put in `batch`.
using SaveFile = std::function<Artifact(ArtifactStore& batch, const std::string& name)>;
/// Without `save_file`, each file is read.
Artifact save_folder(ArtifactStore& store, const fs::path& folder, const FolderListing& listing,
                     const SaveFile& save_file = {});

/// Refuses a stored name that would lead out of `folder`.
fs::path path_inside(const fs::path& folder, const fs::path& name);

/// Writes a directory artifact as a folder, and any other's payload as a file. What a folder holds
/// already stays unless it is in the way, and no link in it is written through.
void export_artifact(const ArtifactStore& store, const Artifact& artifact, const fs::path& target);
/// Like `export_artifact`, for some of the entries of a directory artifact's document.
void export_entries(const ArtifactStore& store, const Document& entries, const fs::path& target);

}  // namespace flowrun
