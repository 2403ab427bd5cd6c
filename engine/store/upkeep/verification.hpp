#pragma once

#include "store/store_folder.hpp"

namespace flowrun::upkeep {

struct Verdict {
  struct Damage {
    /// The address of an artifact or a run, or "catalog".
    std::string subject;
    std::string cause;
  };

  std::size_t runs = 0;
  std::size_t blobs = 0;
  std::vector<Damage> damage{};
};

/// Checks the catalog, and reads every blob and program that a run needs. Objects come from their
/// bucket, not from the cache. Throws if a place cannot be reached.
Verdict verify_store(const StoreFolder& store);

}  // namespace flowrun::upkeep
