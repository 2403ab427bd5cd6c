#include "execution/gpu_leases.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <map>

#include <fmt/format.h>

#include <flowrun/artifacts/values.hpp>
#include <flowrun/support/linux.hpp>
#include <flowrun/support/process.hpp>
#include <flowrun/support/text.hpp>
#include <flowrun/support/user.hpp>

namespace flowrun {
namespace {

using Shares = std::map<std::string, int>;

std::vector<std::string> pick(const Claim& claim, Shares& taken) {
  std::vector<std::string> free;
  std::ranges::copy_if(claim.candidates, std::back_inserter(free), [&](const std::string& device) {
    return taken[device] + claim.share <= Claim::whole;
  });
  std::ranges::stable_sort(free, {}, [&](const std::string& device) { return -taken[device]; });
  free.resize(free.size() < claim.count ? 0 : claim.count);
  return free;
}

}  // namespace

std::vector<std::string> allocate(std::span<const Claim> claims, std::size_t position) {
  Shares taken;
  for (const Claim& claim : claims) {
    for (const std::string& device : claim.granted) taken[device] += claim.share;
  }
  for (const Claim& earlier : claims.first(position)) {
    if (!earlier.granted.empty()) continue;
    const std::vector<std::string> due = pick(earlier, taken);
    for (const std::string& device : due) taken[device] += earlier.share;
    if (!due.empty()) continue;
    for (const std::string& device : earlier.candidates) taken[device] = Claim::whole;
  }
  return pick(claims[position], taken);
}

// NOLINTNEXTLINE(misc-use-internal-linkage): cereal finds it by argument-dependent lookup
void serialize(auto& archive, Claim& c) {
  archive(c.holder, c.process, c.count, c.share, c.candidates, c.granted);
}

namespace {

/// The folder, locked against all other readers and writers if `is_open`.
class ClaimBook {
 public:
  /// Others hold the lock only for moments, and it waits no longer unless it `must_open`.
  ClaimBook(fs::path folder, bool must_open) : folder_(std::move(folder)) {
    // Anyone may clear away a dead claim, so the folder is open to all, and not sticky.
    if (fs::create_directories(folder_)) fs::permissions(folder_, fs::perms::all);
    lock_ = open_file(folder_, O_RDONLY | O_DIRECTORY);
    if (must_open) wait_for_lock(lock_, LOCK_EX, folder_);
    holding_.emplace();
    for (int tries = 0; lock_ && ::flock(lock_.get(), LOCK_EX | LOCK_NB) != 0; ::usleep(1000)) {
      if (errno != EWOULDBLOCK) throw_system_error("lock", folder_.native());
      if (++tries == 20) lock_.close();
    }
  }

  bool is_open() const { return static_cast<bool>(lock_); }

  /// Removes the dead ones.
  std::map<std::uint64_t, Claim> live_claims() const {
    std::map<std::uint64_t, Claim> claims;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) {
      const auto number = parse_number<std::uint64_t>(entry.path().stem().native());
      if (!number || entry.path().extension() != ".claim") continue;
      const Descriptor file = open_file(entry.path(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
      if (::flock(file.get(), LOCK_SH | LOCK_NB) == 0) {
        fs::remove(entry.path());
      } else {
        claims[*number] = decode<Claim>(read_file(entry.path()));
      }
    }
    return claims;
  }

 private:
  fs::path folder_;
  std::optional<NoSuspension> holding_;
  Descriptor lock_;
};

bool overlap(const std::vector<std::string>& some, const std::vector<std::string>& others) {
  return std::ranges::find_first_of(some, others) != some.end();
}

}  // namespace

fs::path lease_folder() {
  return nonempty_variable("FLOWRUN_GPU_LEASES").value_or("/tmp/flowrun-gpus");
}

std::vector<Claim> read_claims(const fs::path& folder) {
  std::vector<Claim> claims;
  if (!fs::exists(folder)) return claims;
  for (auto& [number, claim] : ClaimBook(folder, true).live_claims())
    claims.push_back(std::move(claim));
  return claims;
}

Lease::Lease(fs::path folder, Claim claim) : folder_(std::move(folder)), claim_(std::move(claim)) {
  const ClaimBook book(folder_, false);
  if (book.is_open()) join_queue(book.live_claims());
}

void Lease::join_queue(const std::map<std::uint64_t, Claim>& others) {
  number_ = others.empty() ? 0 : others.rbegin()->first + 1;
  const fs::path path = folder_ / fmt::format("{}.claim", number_);
  file_ = open_file(path, O_WRONLY | O_CREAT | O_EXCL);
  if (::fchmod(file_.get(), 0644) != 0 || ::flock(file_.get(), LOCK_EX) != 0) {
    throw_system_error("claim a GPU in", folder_.native());
  }
  publish();
}

bool Lease::try_acquire() {
  if (!claim_.granted.empty()) return true;
  const ClaimBook book(folder_, false);
  if (!book.is_open()) {
    blockers_ = {describe_process(holder_of_lock(folder_))};
    return false;
  }
  auto live = book.live_claims();
  if (!file_) join_queue(live);
  live[number_] = claim_;
  std::vector<Claim> claims;
  std::size_t position = 0;
  blockers_.clear();
  for (const auto& [number, other] : live) {
    if (number == number_) position = claims.size();
    claims.push_back(other);
    const bool is_ahead = number < number_ && other.granted.empty();
    if (overlap(is_ahead ? other.candidates : other.granted, claim_.candidates))
      blockers_.push_back(other.holder);
  }
  claim_.granted = allocate(claims, position);
  if (claim_.granted.empty()) return false;
  publish();
  return true;
}

void Lease::publish() {
  ::lseek(file_.get(), 0, SEEK_SET);  // A claim only grows, so nothing old is left over.
  write_all(file_.get(), encode(claim_), folder_.native());
}

}  // namespace flowrun
