#pragma once

#include <algorithm>

#include <flowrun/artifacts/store.hpp>

namespace flowrun::testing {

struct TemporaryStore {
  TemporaryFolder folder;
  ArtifactStore store{BlobStore(folder.path() / "blobs"), folder.path() / "scratch"};

  std::size_t blob_count() const {
    if (!fs::exists(folder.path() / "blobs")) return 0;
    const fs::recursive_directory_iterator entries(folder.path() / "blobs");
    return static_cast<std::size_t>(
        std::ranges::count_if(entries, [](const auto& entry) { return entry.is_regular_file(); }));
  }
};

}  // namespace flowrun::testing
