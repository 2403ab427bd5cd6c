#include "cache.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <fmt/format.h>

#include <flowrun/support/error.hpp>
#include <flowrun/support/process.hpp>

#include "official_files.hpp"

namespace flowrun::data {
namespace {

fs::path hidden_sibling(const fs::path& folder, std::string_view ending) {
  return folder.parent_path() / fmt::format(".{}.{}", folder.filename().native(), ending);
}

bool is_locked(const fs::path& path) {
  return ::flock(open_file(path, O_RDWR | O_CREAT).get(), LOCK_EX | LOCK_NB) != 0;
}

}  // namespace

fs::path cached_folder(const DataSet& data) {
  const auto chosen = nonempty_variable("FLOWRUN_DATA");
  return fs::absolute(chosen ? fs::path(*chosen) : user_cache_folder() / "data") / data.folder;
}

CacheWriter::CacheWriter(const DataSet& data, const DataProgress& progress) try
    : data_(&data), folder_(cached_folder(data)), staging_(hidden_sibling(folder_, "partial")) {
  create_folders(folder_.parent_path());
  const fs::path lock = hidden_sibling(folder_, "lock");
  if (is_locked(lock))
    progress.status("waiting for another process that is fetching " + data.title);
  lock_ = lock_file(lock);
  std::error_code ignored;  // An orphaned download may still be writing there.
  fs::remove_all(staging_, ignored);
  create_folders(staging_);
} catch (const Error& error) {
  throw Error(fmt::format("cannot write to the data cache: {}; set FLOWRUN_DATA to another folder",
                          error.what()));
}

CacheWriter::~CacheWriter() {
  std::error_code ignored;
  fs::remove_all(staging_, ignored);
}

// Nothing is synced: every use checks the files, so a power cut costs only another download.
fs::path CacheWriter::fill_from(const fs::path& supply) {
  const TemporaryFolder verified(staging_);
  unpack(*data_, supply, verified.path());
  if (fs::exists(folder_)) {
    // File by file, so that no reader finds one missing, and whatever else is there stays.
    for (const std::string& name : data_->file_names()) {
      fs::rename(verified.path() / name, folder_ / name);
    }
  } else {
    fs::rename(verified.path(), folder_);
  }
  return folder_;
}

}  // namespace flowrun::data
