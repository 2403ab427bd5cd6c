#pragma once

#include "store/store_folder.hpp"

// Even removing a run means writing to the catalog. So a store keeps a file of a few MiB, whose
// space `rm` and `gc` can use when the disk is full.

namespace flowrun {

/// Takes as much of the reserve's size as the disk has left.
void fill_reserve(const StoreFolder& store);

/// While this object lives, the reserve's space is free. Make it before opening the catalog.
class OpenReserve {
 public:
  explicit OpenReserve(StoreFolder store);
  OpenReserve(const OpenReserve&) = delete;
  OpenReserve& operator=(const OpenReserve&) = delete;
  ~OpenReserve();

 private:
  StoreFolder store_;
};

}  // namespace flowrun
