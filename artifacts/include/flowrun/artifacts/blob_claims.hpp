#pragma once

// Internal to flowrun: any release may change what is here.

#include <flowrun/support/digest.hpp>
#include <flowrun/support/files.hpp>

namespace flowrun {

/// How writers keep `gc` from removing content that the catalog does not name yet. A new file in
/// the store's own folders is protected by its time. Any other content is claimed before it is
/// looked for or sent: a claim is an empty file, whose time counts instead.
class BlobClaims {
 public:
  explicit BlobClaims(const fs::path& store) : folder_(store / "claims") {}

  /// Until this is done, claims are not recorded.
  void enable() const;
  void add(const Digest& digest) const;
  /// Holds new claims back until it is closed, so that a file can be judged and then removed.
  [[nodiscard]] Descriptor block() const { return lock_file(lock()); }
  /// Waits until nobody blocks them, and keeps it so until it is closed.
  Descriptor wait_for_turn() const;

  /// Each claim in it is named by its digest.
  const fs::path& folder() const { return folder_; }

 private:
  fs::path lock() const { return folder_ / "lock"; }

  fs::path folder_;
};

}  // namespace flowrun
