#pragma once

#include <flowrun/artifacts/store.hpp>

#include "catalog/records.hpp"
#include "config/config.hpp"

namespace flowrun {

/// Where things are in a store.
class StoreFolder {
 public:
  /// Takes the place for new blobs from `[store]` in flowrun.toml.
  explicit StoreFolder(const fs::path& root, const Config& config = Config::load());
  /// `FLOWRUN_STORE`, else the nearest `.flowrun` here or above, else a new one here.
  static StoreFolder locate(const Config& config = Config::load());

  bool exists() const { return fs::exists(catalog()); }
  /// Must come before any blob is written: it checks their place, and has the store remember it.
  void create() const;

  const fs::path& root() const { return root_; }
  fs::path catalog() const { return root_ / "catalog.sqlite"; }
  const BlobLocation& blobs() const { return blobs_; }
  /// For what is unfinished. Whoever puts something there removes it.
  fs::path scratch() const { return root_ / "scratch"; }
  fs::path logs(RunId run) const { return root_ / "logs" / std::to_string(run); }
  fs::path log(TaskLocation origin, int attempt) const;
  /// What a detached run would have printed.
  fs::path coordinator_log(RunId run) const;
  fs::path program(const Digest& code) const { return root_ / "programs" / code.hex(); }

  /// Copies an executable to `program(code)`, so that rebuilding it cannot disturb a run.
  Digest snapshot(const fs::path& executable) const;

 private:
  fs::path root_;
  BlobLocation blobs_;
};

}  // namespace flowrun
