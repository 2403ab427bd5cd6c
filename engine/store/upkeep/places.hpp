#pragma once

#include <flowrun/artifacts/blob_folder.hpp>

#include "store/store_folder.hpp"

namespace flowrun::upkeep {

/// Everywhere that the store has put blobs. Its own folder comes first.
inline std::vector<std::unique_ptr<BlobFolder>> blob_folders(const StoreFolder& store) {
  const BlobLocation& location = store.blobs();
  BucketAccess access = location.access;
  // A bucket that the store has left may be gone for good, so nothing waits long for one.
  access.patience_milliseconds = std::min<std::int64_t>(access.patience_milliseconds, 10'000);

  std::vector<std::unique_ptr<BlobFolder>> folders;
  folders.push_back(BlobFolder::on_disk(location.folder));
  if (location.home) folders.push_back(BlobFolder::at(*location.home, access));
  for (const BlobPlace& place : location.former) folders.push_back(BlobFolder::at(place, access));
  return folders;
}

}  // namespace flowrun::upkeep
