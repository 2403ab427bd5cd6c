#pragma once

#include <functional>
#include <memory>
#include <set>
#include <span>

#include <flowrun/artifacts/artifact.hpp>
#include <flowrun/artifacts/blob_store.hpp>
#include <flowrun/support/function_ref.hpp>
#include <flowrun/support/secrets.hpp>
#include <flowrun/support/units.hpp>

// What a `Codec` works with. The constructor of `ArtifactStore`, its `blobs` and its `secrets` are
// internal.

// Internal to flowrun: any release may change what is here.

namespace flowrun {

/// Hands some bytes to a handler, in order, piece by piece.
using Producer = std::function<void(const ChunkHandler&)>;

/// An artifact's bytes, in memory or mapped from the store. They stay valid while `owner` lives.
struct Payload {
  std::string_view bytes;
  std::shared_ptr<const void> owner;
};

/// Artifacts over blobs. Everything that it returns has been checked for damage.
class ArtifactStore {
 public:
  /// `scratch` is for unfinished writes and private copies. It is created on first use, must be on
  /// the store's file system, and is the caller's to remove.
  ArtifactStore(BlobStore blobs, fs::path scratch)
      : blobs_(std::move(blobs)), scratch_(std::move(scratch)) {}

  /// Streams in a payload, and fills in the envelope's `size`, `blob` and `data`.
  Artifact put(Envelope envelope, const Producer& produce);
  Artifact put(Envelope envelope, std::string_view payload);

  /// Internal. Stores the file's bytes, with no copy if the step has left it in the scratch folder.
  /// The envelope has the size that the file had a moment ago.
  Artifact put_file(Envelope envelope, const fs::path& file);
  /// Internal. The step will not write again to the files that it has made so far.
  void step_has_ended() { step_ended_ = unix_time(); }

  /// Internal. Gives `write` a store that gathers small blobs, and adds many with each sync. What
  /// is put there can be read, and is durable, only once this function has returned.
  void in_batches(FunctionRef<void(ArtifactStore&)> write) const;

  Envelope envelope(const Artifact& artifact) const;
  Payload payload(const Envelope& envelope) const;
  /// Streams the payload in bounded memory. Damage is reported after the last piece.
  void read(const Envelope& envelope, const ChunkHandler& handle) const;

  const BlobStore& blobs() const { return blobs_; }
  const Secrets& secrets() const { return secrets_; }
  /// Is given a secret's name, and the name of the file that holds it, if any. It may throw.
  using OnSecret = std::function<void(const std::string& secret, const std::string& file)>;
  /// From now on, plain values are stored with stars in place of the secrets. Small text files are
  /// stored with placeholders, and get the values back when they are copied out.
  void mask(Secrets secrets, OnSecret on_found = [](const auto&...) {}) {
    secrets_ = std::move(secrets);
    on_secret_ = std::move(on_found);
  }
  const fs::path& scratch() const { return scratch_; }
  /// A new empty folder under the scratch folder.
  fs::path new_folder() const;

 private:
  struct Batch;

  Artifact put_envelope(const Envelope& envelope);

  BlobStore blobs_;
  fs::path scratch_;
  Secrets secrets_;
  OnSecret on_secret_;
  double step_ended_ = 0;
  Batch* batch_ = nullptr;
};

/// Every blob that the artifacts need. `before_reading` is called for each envelope's blob before
/// it is read, so that it can be brought in first.
std::set<Digest> blobs_of(const ArtifactStore& store, std::span<const Artifact> artifacts,
                          const std::function<void(const Digest&)>& before_reading = {});

/// Frees the blobs that `replaced` needs, unless `successors` need them too or they are not the
/// owner's alone.
void free_replaced(const ArtifactStore& store, const BlobOwner& owner, const Artifact& replaced,
                   std::span<const Artifact> successors);

}  // namespace flowrun
