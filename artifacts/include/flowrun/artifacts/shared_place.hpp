#pragma once

#include <set>

#include <flowrun/artifacts/blob_folder.hpp>

// Internal to flowrun: any release may change what is here.

namespace flowrun {

/// The file whose random text tells a store from others, which may well have the same path.
inline fs::path identity_file(const fs::path& store) { return store / "identity"; }

/// A store's name in the places that it shares. A copy of the store has another, and so has the
/// store itself once it is moved. Empty if the store has never joined such a place.
std::string member_name_of(const fs::path& store);

/// A bucket or an outside folder, as one of the stores that may share it sees it.
///
/// No store can read another's catalog. So each leaves a mark, `ab/cdef….STORE`, beside every blob
/// that it needs, and a blob goes with its last mark.
///
/// A bucket has no locks. A writer leaves its mark, waits for the sweeps that are under way, and
/// only then looks for the blob. A sweep announces itself, and only then looks for marks. So either
/// the sweep sees the mark, or the writer sees that the blob is gone, and sends it again.
class SharedPlace {
 public:
  /// How many blobs one sweep should take, since writers wait for it.
  static constexpr std::size_t batch_size = 100;

  using Names = std::vector<std::string>;
  using Items = std::vector<BlobFolder::Item>;

  SharedPlace(std::unique_ptr<BlobFolder> files, const fs::path& store)
      : files_(std::move(files)), store_(store), member_(member_name_of(store)) {}

  BlobFolder& files() { return *files_; }
  const std::string& member() const { return member_; }

  /// Lists the store, with a note for people, among those that use the place. With `needs_nothing`,
  /// a store that is not listed yet also vouches for its marks.
  void join(const std::string& note, bool needs_nothing);
  /// When this returns, those of the blobs that are there stay until the store gives them up.
  void mark(const Names& blobs);
  /// Tells the other stores that every blob which this one needs has its mark.
  void vouch_for_marks();

  struct Sweep {
    Items removed{};
    /// The blobs that stay for other stores' marks.
    Items marked_by_others{};
    /// Why nothing could be removed, if that is so.
    std::string objection{};
  };
  /// Takes the store's marks off the blobs, and removes those that are left with none. `own_jobs`
  /// are cloud jobs that are known to have ended.
  Sweep give_up(const Names& blobs, const std::set<std::string>& own_jobs = {},
                bool dry_run = false);

 private:
  std::set<std::string> names_in(std::string_view folder);
  void await_sweeps();
  std::string objection_to_sweeping(const std::set<std::string>& members,
                                    const std::set<std::string>& own_jobs);
  /// Adds to `doomed` the marks that are to go with the blobs.
  Sweep judge(const Names& blobs, const std::set<std::string>& members, Names& doomed);

  std::unique_ptr<BlobFolder> files_;
  fs::path store_;
  std::string member_;
};

/// The id of the cloud job that an object in a bucket belongs to, if to any.
std::string job_of(const BlobFolder::Item& item);

}  // namespace flowrun
