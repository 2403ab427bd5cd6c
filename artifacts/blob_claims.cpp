#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>

#include <flowrun/artifacts/blob_claims.hpp>
#include <flowrun/support/error.hpp>

namespace flowrun {

void BlobClaims::enable() const {
  fs::create_directories(folder_);
  open_file(lock(), O_RDONLY | O_CREAT);
}

Descriptor BlobClaims::wait_for_turn() const {
  Descriptor file(::open(lock().c_str(), O_RDONLY | O_CLOEXEC));
  if (!file && errno != ENOENT) throw_system_error("open", lock().native());
  if (file) wait_for_lock(file, LOCK_SH, lock());
  return file;
}

void BlobClaims::add(const Digest& digest) const {
  // Replaced and not touched, since the earlier claim may be another user's.
  if (const Descriptor turn = wait_for_turn()) PendingFile(folder_).publish(folder_ / digest.hex());
}

}  // namespace flowrun
