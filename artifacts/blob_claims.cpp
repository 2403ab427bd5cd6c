#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>
#include <vector>

#include <fmt/format.h>

#include <flowrun/artifacts/blob_claims.hpp>
#include <flowrun/support/error.hpp>
#include <flowrun/support/text.hpp>

namespace flowrun {
namespace {

BlobOwner& owner_in_this_thread() {
  thread_local BlobOwner owner;
  return owner;
}

/// Does not follow links.
std::optional<fs::file_time_type> time_written(const fs::path& path) {
  struct stat facts{};
  if (::lstat(path.c_str(), &facts) != 0) return std::nullopt;
  return std::chrono::file_clock::from_sys(
      std::chrono::sys_seconds(std::chrono::seconds(facts.st_mtim.tv_sec)) +
      std::chrono::nanoseconds(facts.st_mtim.tv_nsec));
}

}  // namespace

OwnerScope::OwnerScope(BlobOwner owner)
    : outer_(std::exchange(owner_in_this_thread(), std::move(owner))) {}

OwnerScope::~OwnerScope() { owner_in_this_thread() = std::move(outer_); }

const BlobOwner& OwnerScope::current() { return owner_in_this_thread(); }

void BlobClaims::enable() const {
  fs::create_directories(folder_);
  open_file(lock(), O_RDONLY | O_CREAT);
}

Descriptor BlobClaims::wait_for_turn() const {
  Descriptor file(::open(lock().c_str(), O_RDONLY | O_CLOEXEC));
  if (!file && errno != ENOENT && errno != ENOTDIR) throw_system_error("open", lock().native());
  if (file) wait_for_lock(file, LOCK_SH, lock());
  return file;
}

void BlobClaims::add(const Digest& digest) const {
  // Replaced and not touched, since the earlier claim may be another user's.
  if (const Descriptor turn = wait_for_turn()) PendingFile(folder_).publish(folder_ / digest.hex());
}

BlobOwner BlobClaims::owner_of(const Digest& digest) const {
  std::error_code no_deed;
  const auto words = split(fs::read_symlink(deed(digest.hex()), no_deed).native(), ' ');
  if (words.size() != 2) return {};
  return {words[0], parse_number<std::uint64_t>(words[1]).value_or(UINT64_MAX)};
}

void BlobClaims::add_for(const BlobOwner& owner, const Digest& digest, bool is_new,
                         const fs::path& file) const {
  if (!fs::exists(lock())) return;
  Descriptor blocked = block();
  const std::string holder = owner_of(digest).name;
  if (holder.empty() ? is_new && !fs::exists(file) : holder == owner.name) {
    fs::remove(deed(digest.hex()));
    std::error_code error;
    fs::create_symlink(fmt::format("{} {}", owner.name, owner.turn), deed(digest.hex()), error);
    if (!error) return;
  }
  blocked.close();
  add(digest);
}

bool BlobClaims::give_up(const BlobOwner& owner, const Digest& digest) const {
  const BlobOwner holder = owner_of(digest);
  if (holder.name.empty() || holder.name != owner.name || holder.turn > owner.turn) return false;
  fs::remove(deed(digest.hex()));
  return !fs::exists(folder_ / digest.hex());
}

bool BlobClaims::is_held_since(const std::string& hex, fs::file_time_type time) const {
  return time_written(folder_ / hex) >= time || time_written(deed(hex)) >= time;
}

void BlobClaims::remove_older_than(fs::file_time_type time) const {
  const std::vector<fs::path> files = entries_of(folder_);
  const Descriptor blocked = block();
  for (const fs::path& file : files) {
    const std::string name = file.stem();
    const bool is_ours = name.starts_with(".tmp-") || name.size() == 2 * Digest::size;
    if (is_ours && time_written(file) < time) fs::remove(file);
  }
}

}  // namespace flowrun
