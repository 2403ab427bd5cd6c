#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <map>

#include <fmt/format.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>

#include <flowrun/support/error.hpp>
#include <flowrun/support/files.hpp>
#include <flowrun/support/linux.hpp>
#include <flowrun/support/text.hpp>

namespace flowrun {
namespace {

/// The number after `label` in a file of the kernel's, or 0.
std::uint64_t figure(const std::string& text, std::string_view label) {
  const std::size_t found = text.find(label);
  if (found == std::string::npos) return 0;
  const std::string_view rest = trim(std::string_view(text).substr(found + label.size()));
  return parse_number<std::uint64_t>(rest.substr(0, rest.find_first_of(" \n"))).value_or(0);
}

std::uint64_t bytes_of(int process, std::string_view file,
                       std::initializer_list<std::string_view> labels) {
  const std::string text = try_read_file(fmt::format("/proc/{}/{}", process, file)).value_or("");
  std::uint64_t kibibytes = 0;
  for (const std::string_view label : labels) kibibytes += figure(text, label);
  return kibibytes * 1024;
}

}  // namespace

std::optional<ProcessFacts> examine_process(int id) {
  const auto stat = try_read_file(fmt::format("/proc/{}/stat", id));
  // The command's name comes first, in brackets, and may hold anything.
  const std::size_t name_end = stat ? stat->rfind(") ") : std::string::npos;
  if (name_end == std::string::npos) return std::nullopt;
  const std::vector<std::string> fields = split(stat->substr(name_end + 2), ' ');
  const std::size_t name_begin = stat->find('(') + 1;
  return ProcessFacts{.parent = parse_number<int>(fields.at(1)).value_or(0),
                      .name = stat->substr(name_begin, name_end - name_begin),
                      .is_zombie = fields.at(0) == "Z",
                      .is_suspended = fields.at(0) == "T" || fields.at(0) == "t",
                      .start_time = parse_number<std::uint64_t>(fields.at(19)).value_or(0)};
}

std::vector<int> descendants(int of) {
  std::map<int, std::vector<int>> children;
  for (const fs::directory_entry& entry : fs::directory_iterator("/proc")) {
    const auto id = parse_number<int>(entry.path().filename().native());
    if (const auto facts = id ? examine_process(*id) : std::nullopt) {
      children[facts->parent].push_back(*id);
    }
  }
  std::vector<int> found = children[of];
  for (std::size_t next = 0; next < found.size(); ++next) {
    const std::vector<int> more = std::move(children[found[next]]);
    found.insert(found.end(), more.begin(), more.end());
  }
  return found;
}

bool descendants_use_more_than(int of, std::uint64_t limit) {
  // Resident memory is quick to read, but counts a shared page again for each process.
  std::map<int, std::uint64_t> used;
  for (const int id : descendants(of)) used[id] = bytes_of(id, "status", {"RssAnon:", "RssShmem:"});
  const auto is_too_much = [&] {
    std::uint64_t total = 0;
    for (const auto& [id, bytes] : used) total += bytes;
    return total > limit;
  };
  // A process's share of a page changes as others map it or end, so shares that are read one after
  // another can add up to more than the page. Each one's least over several passes does not.
  for (int pass = 0; pass < 3 && is_too_much(); ++pass) {
    for (auto& [id, bytes] : used)
      bytes = std::min(bytes, bytes_of(id, "smaps_rollup", {"Pss_Anon:", "Pss_Shmem:"}));
  }
  return is_too_much();
}

std::vector<fs::path> files_written_by(int process) {
  std::vector<fs::path> files;
  std::error_code gone;
  for (fs::directory_iterator next(fmt::format("/proc/{}/fd", process), gone), end; next != end;
       next.increment(gone)) {
    // The link's own permissions tell how the file was opened.
    if ((next->symlink_status(gone).permissions() & fs::perms::owner_write) != fs::perms::none)
      files.push_back(fs::read_symlink(*next, gone));
  }
  return files;
}

std::uint64_t out_of_memory_kills() {
  return figure(try_read_file("/proc/vmstat").value_or(""), "\noom_kill ");
}

// Asking with fcntl would take a descriptor, and closing that drops this process's own locks.
std::optional<int> holder_of_lock(const fs::path& file) {
  struct stat facts{};
  if (::stat(file.c_str(), &facts) != 0) return std::nullopt;
  const std::string identity =
      fmt::format("{:02x}:{:02x}:{}", major(facts.st_dev), minor(facts.st_dev), facts.st_ino);
  for (const std::string& line : split(try_read_file("/proc/locks").value_or(""), '\n')) {
    std::vector<std::string> words = split(line, ' ');  // 1: POSIX ADVISORY WRITE PID FILE 0 EOF
    std::erase(words, "");
    if (words.size() == 8 && words[3] == "WRITE" && words[5] == identity)
      return parse_number<int>(words[4]);
  }
  return std::nullopt;
}

std::string describe_process(std::optional<int> id) {
  const auto facts = id ? examine_process(*id) : std::nullopt;
  if (!facts) return "a process that cannot be seen from here";
  return fmt::format("process {} ({}){}", *id, one_line(facts->name),
                     facts->is_suspended ? ", which is suspended" : "");
}

const std::string& this_boot() {
  static const std::string boot = std::string(trim(read_file("/proc/sys/kernel/random/boot_id"))) +
                                  " " + fs::read_symlink("/proc/self/ns/pid").native();
  return boot;
}

bool has_one_thread() {
  return std::ranges::distance(fs::directory_iterator("/proc/self/task")) == 1;
}

int allowed_cores() {
  cpu_set_t allowed;
  const bool has_affinity = ::sched_getaffinity(0, sizeof allowed, &allowed) == 0;
  return has_affinity ? CPU_COUNT(&allowed) : static_cast<int>(::sysconf(_SC_NPROCESSORS_ONLN));
}

void adopt_orphans() { ::prctl(PR_SET_CHILD_SUBREAPER, 1); }
void signal_when_parent_dies(int signal) { ::prctl(PR_SET_PDEATHSIG, signal); }
void name_this_process(const std::string& name) { ::prctl(PR_SET_NAME, name.c_str()); }

void create_for_group(const fs::path& folder) {
  using enum fs::perms;
  const bool is_new = !fs::exists(folder);
  create_folders(folder);
  // A group that may replace the whole folder gains nothing new by being let to write in it.
  const fs::perms around = fs::status(is_new ? folder / ".." : folder).permissions();
  if ((around & (set_gid | sticky_bit | group_write)) != (set_gid | group_write) ||
      (fs::status(folder).permissions() & group_read) == none)
    return;

  const auto others =
      static_cast<std::uint16_t>(fs::status(folder).permissions() & fs::perms::others_all);
  constexpr std::uint16_t full = ACL_READ | ACL_WRITE | ACL_EXECUTE;
  const struct {
    posix_acl_xattr_header header;
    std::array<posix_acl_xattr_entry, 3> entries;
  } rules{{POSIX_ACL_XATTR_VERSION},
          {{{ACL_USER_OBJ, full, 0}, {ACL_GROUP_OBJ, full, 0}, {ACL_OTHER, others, 0}}}};
  constexpr const char* name = "system.posix_acl_default";
  if (::getxattr(folder.c_str(), name, nullptr, 0) <= 0 &&
      ::setxattr(folder.c_str(), name, &rules, sizeof rules, 0) == 0) {
    fs::permissions(folder, fs::perms::group_all, fs::perm_options::add);
  }
}

MemoryFile::MemoryFile() : descriptor(::memfd_create("flowrun", MFD_CLOEXEC)) {
  if (!descriptor) throw_system_error("create a file in memory");
}

MemoryFile::MemoryFile(std::string_view content) : MemoryFile() {
  write_all(descriptor.get(), content, "a file in memory");
  ::lseek(descriptor.get(), 0, SEEK_SET);
}

fs::path MemoryFile::path() const {
  return fs::canonical("/proc/self/fd") / std::to_string(descriptor.get());
}

}  // namespace flowrun
