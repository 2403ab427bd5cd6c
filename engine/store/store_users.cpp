#include "store/store_users.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <mutex>

#include <fmt/format.h>

#include <flowrun/artifacts/blob_store.hpp>
#include <flowrun/support/linux.hpp>

#include "store/catalog.hpp"
#include "store/reserve.hpp"

namespace flowrun {
namespace {

fs::path users_folder(const StoreFolder& store) { return store.root() / "users"; }

bool is_user_name(const std::string& name) {
  return name.find('-') == 16 && name.find_first_not_of("0123456789abcdef-") == std::string::npos;
}

class Presence {
 public:
  explicit Presence(fs::path file) : file_(std::move(file)) {
    // Until it is locked, the file looks like that of a dead process, and may be removed.
    while (!lock_ || !fs::exists(file_)) lock_ = lock_file(file_);
  }
  Presence(const Presence&) = delete;
  Presence& operator=(const Presence&) = delete;
  ~Presence() {
    if (::getpid() == process_) ::unlink(file_.c_str());
  }

 private:
  fs::path file_;
  Descriptor lock_;
  int process_ = ::getpid();
};

}  // namespace

void StoreFolder::create() const {
  const bool is_new = !fs::exists(root_);
  if (!exists()) create_for_group(root_);
  if (is_new) write_file(root_ / ".gitignore", "*\n");
  if (::access(root_.c_str(), W_OK) != 0 && errno == EACCES) {
    throw Error(
        fmt::format("cannot write to the store {0}: Permission denied. To share it with its group, "
                    "its owner runs: chmod -R "
                    "g+w {0}. FLOWRUN_STORE names another store",
                    root_.native()));
  }
  use_store(*this);
  fill_reserve(*this);
  create_folders(scratch());
  join_places();
}

std::string user_name_of(const Owner& process) {
  return fmt::format("{:016x}-{}-{}", Digest::of(process.boot).prefix(), process.process,
                     process.process_start);
}

void use_store(const StoreFolder& store) {
  static std::mutex mutex;
  static std::map<fs::path, Presence> presences;
  const std::scoped_lock lock(mutex);
  const fs::path file = users_folder(store) / user_name_of(Owner::this_process());
  if (presences.contains(file) || ::access(store.root().c_str(), W_OK) != 0) return;
  if (store.exists()) const Catalog of_a_known_version(store.catalog());

  const BlobClaims claims(store.root());
  claims.enable();
  fs::create_directories(file.parent_path());
  const Descriptor turn = claims.wait_for_turn();
  presences.try_emplace(file, file);
}

StoreUsers users_of(const StoreFolder& store) {
  StoreUsers users;
  if (!fs::exists(users_folder(store))) return users;
  for (const fs::directory_entry& entry : fs::directory_iterator(users_folder(store))) {
    if (!is_user_name(entry.path().filename())) continue;
    const Descriptor file(::open(entry.path().c_str(), O_RDONLY | O_CLOEXEC));
    if (!file && errno == ENOENT) continue;
    std::error_code gone;
    if (file && ::flock(file.get(), LOCK_SH | LOCK_NB) == 0) {
      fs::remove(entry.path(), gone);
    } else if (const fs::file_time_type since = entry.last_write_time(gone); !gone) {
      users[entry.path().filename()] = since;
    }
  }
  return users;
}

}  // namespace flowrun
