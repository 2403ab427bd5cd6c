#pragma once

#include "data_set.hpp"

namespace flowrun::data {

/// The data set's folder in the cache. It may be missing or damaged.
fs::path cached_folder(const DataSet& data);

/// The sole right to fill a data set's folder in the cache. Readers need no such right, because
/// only whole, verified files ever appear there.
class CacheWriter {
 public:
  /// Waits for any other writer, and clears away what an interrupted one left.
  CacheWriter(const DataSet& data, const DataProgress& progress);
  CacheWriter(const CacheWriter&) = delete;
  CacheWriter& operator=(const CacheWriter&) = delete;
  ~CacheWriter();

  /// For unfinished work.
  const fs::path& staging() const { return staging_; }

  /// Unpacks and verifies an archive or a folder, then moves the result into place and returns it.
  fs::path fill_from(const fs::path& supply);

 private:
  const DataSet* data_;
  fs::path folder_;
  fs::path staging_;
  Descriptor lock_;
};

}  // namespace flowrun::data
