#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>

#include <fmt/format.h>

#include <flowrun/support/error.hpp>
#include <flowrun/support/files.hpp>
#include <flowrun/support/linux.hpp>
#include <flowrun/support/process.hpp>
#include <flowrun/support/text.hpp>
#include <flowrun/support/user.hpp>

namespace flowrun {
namespace {

std::string temporary_name() { return ".tmp-" + random_name(16); }

fs::path folder_of(const fs::path& path) { return fs::absolute(path).parent_path(); }

void open_up(const fs::path& path) {
  std::error_code ignored;
  if (!fs::is_directory(fs::symlink_status(path, ignored))) return;
  fs::permissions(path, fs::perms::owner_all, fs::perm_options::add, ignored);
  for (const fs::path& entry : entries_of(path)) open_up(entry);
}

}  // namespace

void Descriptor::close() {
  if (number_ >= 0) ::close(std::exchange(number_, -1));
}

Descriptor open_file(const fs::path& path, int flags, unsigned mode) {
  Descriptor file(::open(path.c_str(), flags | O_CLOEXEC, mode));
  if (!file) throw_system_error((flags & O_CREAT) != 0 ? "create" : "open", path.native());
  return file;
}

std::size_t read_some(int descriptor, std::span<char> buffer, std::string_view name) {
  while (true) {
    const ssize_t count = ::read(descriptor, buffer.data(), buffer.size());
    if (count >= 0) return static_cast<std::size_t>(count);
    if (errno == ECONNRESET) return 0;
    if (errno != EINTR) throw_system_error("read", name);
  }
}

void write_all(int descriptor, std::string_view bytes, std::string_view name) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(count));
    } else if (errno == EAGAIN) {  // Another program may have made an inherited pipe non-blocking.
      pollfd writable{descriptor, POLLOUT, 0};
      ::poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      throw_system_error("write", name);
    }
  }
}

void read_in_chunks(const fs::path& path, const ChunkHandler& handle) {
  const Descriptor file = open_file(path, O_RDONLY);
  const auto buffer = std::make_unique_for_overwrite<std::array<char, 1 << 18>>();
  while (const std::size_t count = read_some(file.get(), *buffer, path.native())) {
    handle({buffer->data(), count});
    if (count == buffer->size()) throw_if_interrupted();
  }
}

std::string read_file(const fs::path& path) {
  std::string bytes;
  read_in_chunks(path, [&](std::string_view chunk) { bytes += chunk; });
  return bytes;
}

std::optional<std::string> try_read_file(const fs::path& path) try {
  return read_file(path);
} catch (const Error&) {
  return std::nullopt;
}

void write_file(const fs::path& path, std::string_view bytes) {
  PendingFile file(folder_of(path));
  file.write(bytes);
  file.commit(path);
}

std::vector<fs::path> entries_of(const fs::path& folder) {
  std::error_code absent;
  return {fs::directory_iterator(folder, absent), fs::directory_iterator()};
}

std::uint64_t bytes_under(const fs::path& path) {
  std::error_code gone;
  if (fs::is_symlink(path, gone)) return 0;
  if (const std::uint64_t size = fs::file_size(path, gone); !gone) return size;
  std::uint64_t total = 0;
  for (fs::directory_iterator next(path, gone); next != fs::directory_iterator();
       next.increment(gone))
    total += bytes_under(next->path());
  return total;
}

std::error_code remove_whole(const fs::path& path) {
  open_up(path);
  std::error_code error;
  fs::remove_all(path, error);
  return error;
}

void create_folders(const fs::path& folder) {
  std::error_code error;
  if (fs::is_directory(folder, error)) return;
  const fs::path parent = folder_of(folder);
  create_folders(parent);
  fs::create_directory(folder, error);
  if (error) throw Error(fmt::format("cannot create {}: {}", folder.native(), error.message()));
  sync_folder(parent);
}

void sync_folder(const fs::path& folder) {
  // Some network file systems cannot sync a folder, and say so with EINVAL.
  if (::fsync(open_file(folder, O_RDONLY | O_DIRECTORY).get()) != 0 && errno != EINVAL) {
    throw_system_error("sync", folder.native());
  }
}

void sync_files(std::span<const fs::path> files) {
  // One sync of the whole disk also waits for other programs' writes, so it pays only for many.
  if (files.size() > 64 && !is_on_network_file_system(files[0])) {
    if (::syncfs(open_file(files[0], O_RDONLY).get()) != 0)
      throw_system_error("sync", files[0].native());
    return;
  }
  for (const fs::path& file : files) {
    if (::fsync(open_file(file, O_RDONLY).get()) != 0) throw_system_error("sync", file.native());
  }
}

void wait_for_lock(const Descriptor& file, int operation, const fs::path& path) {
  LockWait wait(
      [&] { return path.native() + ", held by " + describe_process(holder_of_lock(path)); });
  for (; ::flock(file.get(), operation | LOCK_NB) != 0; wait.pause()) {
    if (errno != EWOULDBLOCK && errno != EINTR) throw_system_error("lock", path.native());
  }
}

Descriptor lock_file(const fs::path& path) {
  Descriptor file = open_file(path, O_RDWR | O_CREAT);
  wait_for_lock(file, LOCK_EX, path);
  return file;
}

bool is_on_network_file_system(const fs::path& path) {
  // NFS, SMB, CIFS, SMB2, Lustre, GPFS, Ceph, BeeGFS, AFS, 9P, FUSE.
  constexpr std::array<std::uint32_t, 11> shared{0x6969,     0x517B,     0xFF534D42, 0xFE534D42,
                                                 0x0BD00BD0, 0x47504653, 0x00C36400, 0x19830326,
                                                 0x5346414F, 0x01021997, 0x65735546};
  struct statfs facts{};
  if (::statfs(path.c_str(), &facts) != 0) throw_system_error("examine", path.native());
  return std::ranges::count(shared, static_cast<std::uint32_t>(facts.f_type)) > 0;
}

PendingFile::PendingFile(const fs::path& folder, unsigned mode)
    : temporary_(folder / temporary_name()),
      descriptor_(open_file(temporary_, O_WRONLY | O_CREAT | O_EXCL, mode)) {}

PendingFile::~PendingFile() {
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
}

void PendingFile::write(std::string_view bytes) {
  write_all(descriptor_.get(), bytes, temporary_.native());
  // The disk works while the rest is made, which leaves little for a sync to wait for. This is only
  // a hint: the sync reports any error.
  constexpr off_t stretch = 8 << 20;
  const off_t end = ::lseek(descriptor_.get(), 0, SEEK_CUR);
  if (const off_t beyond = end % stretch; end >= stretch && beyond < std::ssize(bytes))
    ::sync_file_range(descriptor_.get(), 0, end - beyond, SYNC_FILE_RANGE_WRITE);
}

void PendingFile::commit(const fs::path& path) {
  if (::fsync(descriptor_.get()) != 0) throw_system_error("sync", path.native());
  publish(path);
  sync_folder(folder_of(path));
}

void PendingFile::publish(const fs::path& path) {
  descriptor_.close();
  if (::rename(temporary_.c_str(), path.c_str()) != 0) throw_system_error("create", path.native());
  temporary_.clear();
}

TemporaryFolder::TemporaryFolder(const fs::path& parent)
    : path_(fs::absolute(parent) / temporary_name()) {
  fs::create_directories(path_);
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

MappedFile::MappedFile(const fs::path& path) {
  const Descriptor file = open_file(path, O_RDONLY);
  size_ = fs::file_size(path);
  if (size_ == 0) return;
  address_ = ::mmap(nullptr, size_, PROT_READ, MAP_SHARED, file.get(), 0);
  if (address_ == MAP_FAILED) throw_system_error("map", path.native());
}

MappedFile::~MappedFile() {
  if (address_) ::munmap(address_, size_);
}

fs::path user_cache_folder() {
  if (const auto cache = nonempty_variable("XDG_CACHE_HOME")) return fs::path(*cache) / "flowrun";
  if (const auto home = nonempty_variable("HOME")) return fs::path(*home) / ".cache/flowrun";
  throw Error("cannot find a cache folder: set HOME or XDG_CACHE_HOME");
}

}  // namespace flowrun
