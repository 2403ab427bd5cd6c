#pragma once

#include <flowrun/artifacts/blob_store.hpp>
#include <flowrun/artifacts/store.hpp>

#include "model/records.hpp"
#include "store/settings.hpp"

// A store's settings say where new blobs go. Its places.json lists everywhere that they have gone,
// so that they are found whatever the settings become. In each such place it leaves a file under
// `stores/`, so that no other store's `gc` takes its blobs for garbage.

namespace flowrun {

class StoreFolder {
 public:
  /// Takes the place for new blobs from `[store]` in flowrun.toml.
  explicit StoreFolder(const fs::path& root, const StoreSettings& settings = StoreSettings::load());
  /// `FLOWRUN_STORE`, else the nearest `.flowrun` here or above, else a new one here.
  static StoreFolder locate(const StoreSettings& settings = StoreSettings::load());

  bool exists() const { return fs::exists(catalog()); }
  /// Must come before any blob is written: checks the place for blobs, and records it in the store.
  void create() const;

  const fs::path& root() const { return root_; }
  fs::path catalog() const { return root_ / "catalog.sqlite"; }
  const BlobLocation& blobs() const { return blobs_; }
  /// For what is unfinished. Whoever puts something there removes it.
  fs::path scratch() const { return root_ / "scratch"; }
  /// For notes on the files that were given as parameters.
  fs::path stamps() const { return root_ / "stamps"; }
  /// For the locks and logs of schedules.
  fs::path schedules() const { return root_ / "schedules"; }
  fs::path logs(RunId run) const { return root_ / "logs" / std::to_string(run); }
  fs::path log(TaskLocation origin, int attempt) const;
  /// What a detached run would have printed.
  fs::path coordinator_log(RunId run) const;
  /// How far a live run's tasks are. The name has `gc` remove what a crashed run has left.
  fs::path progress(RunId run) const {
    return scratch() / (".tmp-progress-" + std::to_string(run));
  }
  fs::path program(const Digest& code) const { return root_ / "programs" / code.hex(); }

  /// Copies an executable to `program(code)`, so that rebuilding it cannot disturb a run.
  Digest snapshot(const fs::path& executable) const;

 private:
  void join_places() const;

  fs::path root_;
  BlobLocation blobs_;
};

/// What tells people which store it is, in a place that it shares.
std::string note_on(const StoreFolder& store);

/// flowrun-s3. It is beside flowrun; a user's program that reads a store finds it on PATH.
fs::path bucket_program();

/// For the store at `root`. Throws `UsageError` if the settings name no proper place.
BlobLocation locate_blobs(const fs::path& root, const StoreSettings& settings);

/// Throws if the place is a folder that the store has used, and that no longer looks like one. Its
/// blobs would otherwise count as lost, and be computed again.
void require_mounted(const fs::path& root, const BlobPlace& place);

}  // namespace flowrun
