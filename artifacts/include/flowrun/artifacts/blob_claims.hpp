#pragma once

#include <cstdint>
#include <string>

#include <flowrun/artifacts/fields.hpp>
#include <flowrun/support/digest.hpp>
#include <flowrun/support/files.hpp>

// Internal to flowrun: any release may change what is here.

namespace flowrun {

/// Who wrote blobs that are soon to be freed again: a task's checkpoints, or its temporary results.
struct BlobOwner {
  /// Random. Empty for nobody.
  std::string name{};
  /// Rises from one checkpoint to the next.
  std::uint64_t turn = 0;

  FLOWRUN_FIELDS(name, turn)
};

/// While a scope lives, the blobs that its thread adds to a store are the owner's.
class OwnerScope {
 public:
  explicit OwnerScope(BlobOwner owner);
  OwnerScope(const OwnerScope&) = delete;
  OwnerScope& operator=(const OwnerScope&) = delete;
  ~OwnerScope();

  static const BlobOwner& current();

 private:
  BlobOwner outer_;
};

/// How a store's processes keep each other from removing content that the catalog does not name
/// yet.
///
/// `gc` spares a new file in the store's own folders by its time. Any other content is claimed
/// before it is looked for or sent: a claim is an empty file, whose time counts instead.
///
/// A blob that was new when an owner wrote it has a deed, which is a link that names the owner.
/// Whoever else writes the blob or counts on it leaves a claim. So nobody else needs a blob that
/// has a deed and no claim, and its owner can free it without reading the catalog.
class BlobClaims {
 public:
  explicit BlobClaims(const fs::path& store) : folder_(store / "claims") {}

  /// Claims are recorded only once this has been called for the store.
  void enable() const;
  void add(const Digest& digest) const;
  /// Gives the owner a deed if the blob is new, renews the owner's deed, and otherwise adds a
  /// claim. `file` is where the blob would have appeared since it was found to be new.
  void add_for(const BlobOwner& owner, const Digest& digest, bool is_new,
               const fs::path& file) const;
  /// Holds new claims back while the descriptor is open, so that a file can be judged and removed.
  [[nodiscard]] Descriptor block() const { return lock_file(lock()); }
  /// Waits until nobody blocks claims, and keeps `block` waiting until the descriptor is closed.
  Descriptor wait_for_turn() const;

  bool has_deed(const Digest& digest) const { return fs::is_symlink(deed(digest.hex())); }
  /// Takes back a deed of this turn or an earlier one, and tells whether that leaves the blob free.
  /// Claims must be blocked.
  bool give_up(const BlobOwner& owner, const Digest& digest) const;

  /// Whether the blob has got a claim or a deed at this time or later.
  bool is_held_since(const std::string& hex, fs::file_time_type time) const;
  void remove_older_than(fs::file_time_type time) const;

 private:
  fs::path lock() const { return folder_ / "lock"; }
  fs::path deed(const std::string& hex) const { return folder_ / (hex + ".deed"); }
  BlobOwner owner_of(const Digest& digest) const;

  fs::path folder_;
};

}  // namespace flowrun
