#pragma once

#include <iosfwd>
#include <memory>

#include <flowrun/artifacts/kinds.hpp>

namespace flowrun {

namespace detail {

/// Something on disk, or in a store and copied out when its path is first asked for. Stored files
/// are never handed out by path, since a step could write to them.
class OnDisk {
 public:
  OnDisk() = default;
  /// What is at that path when it is stored.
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

  /// Without its folder.
  std::string name() const;
  /// In bytes.
  std::uint64_t size() const;
  /// Reads straight from the store, with no copy.
  std::unique_ptr<std::istream> open() const;
  /// All of it, in memory.
  std::string read() const;

 private:
  friend Codec<File>;
};

/// A folder and all that it holds as an artifact. Each file is stored once; links are followed.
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

/// Refuses a stored name that would lead out of `folder`.
fs::path path_inside(const fs::path& folder, const fs::path& name);

/// Writes a directory artifact as a folder, and any other's payload as a file.
void export_artifact(const ArtifactStore& store, const Artifact& artifact, const fs::path& target);

}  // namespace flowrun
