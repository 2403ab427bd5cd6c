#include "catalog/store_folder.hpp"

#include <fmt/format.h>

#include <flowrun/artifacts/blob_claims.hpp>

#include "catalog/blob_places.hpp"
#include "catalog/place_members.hpp"
#include "catalog/store_users.hpp"

namespace flowrun {

StoreFolder::StoreFolder(const fs::path& root, const Config& config)
    : root_(fs::weakly_canonical(fs::absolute(root))), blobs_(locate_blobs(root_, config.store)) {}

StoreFolder StoreFolder::locate(const Config& config) {
  if (const auto named = nonempty_variable("FLOWRUN_STORE")) return StoreFolder(*named, config);
  for (fs::path folder = fs::current_path(); folder.has_relative_path();
       folder = folder.parent_path()) {
    std::error_code unreadable;
    if (fs::is_directory(folder / ".flowrun", unreadable))
      return StoreFolder(folder / ".flowrun", config);
  }
  return StoreFolder(".flowrun", config);
}

void StoreFolder::create() const {
  if (!fs::exists(root_)) {
    create_folders(root_);
    write_file(root_ / ".gitignore", "*\n");
  }
  use_store(*this);
  create_folders(scratch());
  if (fs::is_symlink(blobs_.folder) && fs::exists(blobs_.folder))
    join_place(*this, {blobs_.folder});
  if (!blobs_.home) return;
  require_mounted(root_, *blobs_.home);
  BlobStore(blobs_).check_access();
  join_place(*this, *blobs_.home);
  remember_home(root_, blobs_);
}

fs::path StoreFolder::log(TaskLocation origin, int attempt) const {
  return logs(origin.run) / fmt::format("{}.{}.log", origin.task, attempt);
}

fs::path StoreFolder::coordinator_log(RunId run) const { return logs(run) / "coordinator.log"; }

Digest StoreFolder::snapshot(const fs::path& executable) const {
  const Digest expected = Digest::of_file(executable);
  BlobClaims(root_).add(expected);
  if (fs::exists(program(expected)) && Digest::of_file(program(expected)) == expected)
    return expected;
  PendingFile copy(scratch(), 0555);
  Hasher hasher;  // Hashed again, since it may have been rebuilt in between.
  read_in_chunks(executable, [&](std::string_view chunk) {
    hasher.update(chunk);
    copy.write(chunk);
  });
  const Digest code = hasher.finish();
  BlobClaims(root_).add(code);
  create_folders(program(code).parent_path());
  copy.commit(program(code));
  return code;
}

}  // namespace flowrun
