#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <thread>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <flowrun/artifacts/shared_place.hpp>
#include <flowrun/support/text.hpp>
#include <flowrun/support/user.hpp>

namespace flowrun {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view vouched_folder = "marked/";
constexpr std::string_view sweeps_folder = "sweeps/";
/// A sweep that has taken longer removes nothing, so a writer waits at most twice as long for one.
constexpr auto longest_sweep = 30s;

bool is_older_than(const BlobFolder::Item& item, fs::file_time_type::duration age) {
  return item.modified < fs::file_time_type::clock::now() - age;
}

/// The announcement of a sweep, for as long as this object lives.
class Announcement {
 public:
  explicit Announcement(BlobFolder& files) : files_(&files) {
    files.remove(name_);  // Throws for a user who could not take it back.
    files.touch(name_);
  }
  Announcement(const Announcement&) = delete;
  Announcement& operator=(const Announcement&) = delete;
  ~Announcement() {
    try {
      files_->remove(name_);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): writers outwait it
    }
  }

  bool has_run_out() const { return std::chrono::system_clock::now() - began_ > longest_sweep; }

 private:
  BlobFolder* files_;
  SharedPlace::Names name_{std::string(sweeps_folder) + random_name(16)};
  /// By the wall clock, which goes on while a laptop sleeps.
  std::chrono::system_clock::time_point began_ = std::chrono::system_clock::now();
};

}  // namespace

std::string member_name_of(const fs::path& store) {
  struct stat facts{};
  if (::stat(identity_file(store).c_str(), &facts) != 0) return "";
  // A copy has another inode, even at the same path on another machine.
  const Digest identity = Digest::of(
      fmt::format("{} {} {}", read_file(identity_file(store)), store.native(), facts.st_ino));
  return fmt::format("{:016x}", identity.prefix());
}

std::string job_of(const BlobFolder::Item& item) {
  const std::vector<std::string> parts = split(item.name, '/');
  return parts.size() > 2 && parts[0] == "jobs" ? parts[1] : "";
}

std::set<std::string> SharedPlace::names_in(std::string_view folder) {
  std::set<std::string> names;
  for (const BlobFolder::Item& item : files_->list(folder))
    names.insert(item.name.substr(folder.size()));
  return names;
}

void SharedPlace::join(const std::string& note, bool needs_nothing) {
  if (names_in(members_folder).contains(member_)) return;
  if (needs_nothing) vouch_for_marks();
  files_->write(std::string(members_folder) + member_, note);
}

void SharedPlace::vouch_for_marks() { files_->touch(Names{std::string(vouched_folder) + member_}); }

void SharedPlace::mark(const Names& blobs) {
  if (member_.empty() || blobs.empty()) return;
  Names marks = blobs;
  for (std::string& mark : marks) mark += "." + member_;
  files_->touch(marks);
  await_sweeps();
}

void SharedPlace::await_sweeps() {
  const auto deadline = std::chrono::steady_clock::now() + 2 * longest_sweep;
  for (const BlobFolder::Item& sweep : files_->list(sweeps_folder)) {
    if (is_older_than(sweep, 1h)) continue;
    LockWait wait([&] { return "a clean-up of " + files_->place().address; });
    for (; !files_->list(sweep.name).empty(); std::this_thread::sleep_for(50ms)) {
      wait.pause();
      if (std::chrono::steady_clock::now() < deadline) continue;
      try {
        files_->remove({&sweep.name, 1});  // Its process has died.
      } catch (const std::exception&) {    // NOLINT(bugprone-empty-catch): this user may not delete
      }
      break;
    }
  }
}

std::string SharedPlace::objection_to_sweeping(const std::set<std::string>& members,
                                               const std::set<std::string>& own_jobs) {
  const BlobPlace& place = files_->place();
  if (!members.contains(member_))
    return "this store has not written there, so they may be another's";
  const fs::path above = fs::weakly_canonical(place.address).parent_path();
  if (!place.is_bucket() && fs::exists(above / "catalog.sqlite") && !fs::equivalent(above, store_))
    return "it belongs to another store";

  const std::set<std::string> vouched = names_in(vouched_folder);
  Names unknown;
  for (const std::string& member : members) {
    if (member != member_ && !vouched.contains(member))
      unknown.push_back(std::string(members_folder) + member);
  }
  if (!unknown.empty()) {
    return one_line(fmt::format(
        "other stores have not said what they need (run gc in each or, if one is gone, delete its "
        "file: {})",
        fmt::join(unknown, ", ")));
  }
  // Cloud jobs use a bucket without marking anything.
  for (const BlobFolder::Item& item : place.is_bucket() ? files_->list("jobs/") : Items()) {
    const std::string job = job_of(item);
    if (!job.empty() && !own_jobs.contains(job) && !is_older_than(item, std::chrono::weeks(1)))
      return fmt::format("jobs/{}/ in it is another store's", one_line(job));
  }
  return "";
}

SharedPlace::Sweep SharedPlace::judge(const Names& blobs, const std::set<std::string>& members,
                                      Names& doomed) {
  std::map<std::string, Names> by_folder;
  for (const std::string& blob : blobs) by_folder[blob.substr(0, 3)].push_back(blob);
  std::map<std::string, BlobFolder::Item> found;
  for (const auto& [folder, names] : by_folder) {
    for (const BlobFolder::Item& item : files_->list(names.size() == 1 ? names[0] : folder))
      found.emplace(item.name, item);
  }

  Sweep sweep;
  for (const std::string& blob : blobs) {
    bool has_marks = false;
    bool is_needed = false;
    for (auto mark = found.upper_bound(blob + ".");
         mark != found.end() && mark->first.starts_with(blob); ++mark) {
      const std::string member = mark->first.substr(blob.size() + 1);
      const bool counts = member != member_ && members.contains(member);
      if (!counts) doomed.push_back(mark->first);
      has_marks = true;
      is_needed |= counts;
    }
    if (!found.contains(blob)) continue;
    // What nobody has marked may be a program that another store is about to send a job for.
    const BlobFolder::Item& item = found.at(blob);
    is_needed |= !has_marks && members.size() > 1 && !is_older_than(item, std::chrono::weeks(1));
    (is_needed ? sweep.marked_by_others : sweep.removed).push_back(item);
  }
  return sweep;
}

SharedPlace::Sweep SharedPlace::give_up(const Names& blobs, const std::set<std::string>& own_jobs,
                                        bool dry_run) {
  const NoSuspension writers_wait;
  std::optional<Announcement> announcement;
  if (!dry_run) announcement.emplace(*files_);
  const std::set<std::string> members = names_in(members_folder);
  if (std::string objection = objection_to_sweeping(members, own_jobs); !objection.empty())
    return {.objection = std::move(objection)};
  Names marks;
  Sweep sweep = judge(blobs, members, marks);
  if (dry_run) return sweep;
  if (announcement->has_run_out()) return {.objection = "it answers too slowly"};

  files_->remove(names_of(sweep.removed));
  files_->remove(marks);
  return sweep;
}

}  // namespace flowrun
