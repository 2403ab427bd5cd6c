#pragma once

#include <flowrun/artifacts/blob_name.hpp>

#include "catalog/store_folder.hpp"

// Each store that writes to a bucket or an outside folder leaves a file under `stores/` there, so
// that no store's `gc` takes another's blobs for garbage.

namespace flowrun {

/// The name of the store's file in such a place. A copy of the store has another, and so has the
/// store itself once it is moved. Empty if it has never joined one.
std::string member_name_of(const StoreFolder& store);

/// Leaves the store's file there.
void join_place(const StoreFolder& store, const BlobPlace& place);

}  // namespace flowrun
