#pragma once

#include "store/store_folder.hpp"

namespace flowrun::upkeep {

/// What holds a store's space, in bytes.
struct Space {
  struct Part {
    std::string kind;
    std::string place;
    std::uint64_t size = 0;
  };
  /// A run or a flow, with its blobs and logs.
  struct Holder {
    std::string name{};
    std::uint64_t size = 0;
    /// The part of `size` that no other run or flow needs.
    std::uint64_t alone = 0;
  };

  std::vector<Part> parts{};
  // The largest `alone` comes first.
  std::vector<Holder> flows{};
  std::vector<Holder> runs{};
  /// The blobs that no run needs.
  std::uint64_t unneeded = 0;
  /// What could not be measured.
  std::vector<std::string> problems{};
};

/// Writes nothing but copies in the cache.
Space measure_space(const StoreFolder& store);

struct Verdict {
  struct Damage {
    /// The address of an artifact or a run, a schedule, or "catalog".
    std::string subject;
    std::string cause;
  };

  std::size_t runs = 0;
  std::size_t blobs = 0;
  std::vector<Damage> damage{};
};

/// Checks the catalog, and reads every blob and program that is needed. Objects come from their
/// bucket, not from the cache. Throws if a place cannot be reached.
Verdict verify_store(const StoreFolder& store);

}  // namespace flowrun::upkeep
