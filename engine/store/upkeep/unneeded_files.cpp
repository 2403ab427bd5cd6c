#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <flowrun/artifacts/blob_store.hpp>
#include <flowrun/support/text.hpp>
#include <flowrun/support/units.hpp>

#include "store/store_folder.hpp"
#include "store/upkeep/blob_folder.hpp"
#include "store/upkeep/garbage.hpp"

namespace flowrun::upkeep {
namespace {

std::vector<fs::path> entries_of(const fs::path& folder) {
  std::error_code absent;
  return {fs::directory_iterator(folder, absent), fs::directory_iterator()};
}

bool is_before(const fs::path& path, fs::file_time_type time) {
  std::error_code gone;
  return fs::last_write_time(path, gone) < time && !gone;
}

/// A step may have left folders that it made read-only.
void open_up(const fs::path& path) {
  std::error_code ignored;
  if (!fs::is_directory(fs::symlink_status(path, ignored))) return;
  fs::permissions(path, fs::perms::owner_all, fs::perm_options::add, ignored);
  for (const fs::path& entry : entries_of(path)) open_up(entry);
}

void discard(Cleanup& cleanup, const fs::path& path, Amount& amount) {
  const std::uint64_t size = bytes_under(path);
  std::error_code error;
  if (!cleanup.dry_run) {
    open_up(path);
    fs::remove_all(path, error);
  }
  // Another process is removing it, as the task of a dead coordinator does with its scratch.
  if (error == std::errc::no_such_file_or_directory) return;
  if (error) {
    cleanup.result.problems.push_back(
        fmt::format("cannot remove {}: {}", path.native(), error.message()));
  } else {
    amount.add(size);
  }
}

void remove_logs(Cleanup& cleanup) {
  for (const fs::path& folder : entries_of(cleanup.store->logs(0).parent_path())) {
    const auto run = parse_number<RunId>(folder.filename().native());
    if (!run || *run > cleanup.census.last_id || cleanup.whole.contains(*run)) continue;
    for (const fs::path& log : entries_of(folder)) {
      const auto task = parse_number<TaskId>(log.stem().stem().native());
      if (!task || !cleanup.lent[*run].contains(*task)) discard(cleanup, log, cleanup.result.logs);
    }
    std::error_code is_not_empty;
    if (!cleanup.dry_run) fs::remove(folder, is_not_empty);
  }
}

void remove_scratch(Cleanup& cleanup) {
  for (const fs::path& path : entries_of(cleanup.store->scratch())) {
    if (path.filename().native().starts_with(".tmp-") && is_before(path, cleanup.cutoff))
      discard(cleanup, path, cleanup.result.leftovers);
  }
}

void remove_machines(Cleanup& cleanup) {
  // A machine has no attempt while it starts, and shuts itself down within a day by default.
  const fs::file_time_type old = cleanup.cutoff - std::chrono::days(2);
  for (const fs::path& folder : entries_of(cleanup.store->root() / "machines")) {
    if (!cleanup.census.busy_hosts.contains(folder.filename()) && is_before(folder, old) &&
        fs::exists(folder / "machine.json"))
      discard(cleanup, folder, cleanup.result.leftovers);
  }
}

void remove_claims(const Cleanup& cleanup) {
  const BlobClaims claims(cleanup.store->root());
  const std::vector<fs::path> files = entries_of(claims.folder());
  const Descriptor block = claims.block();
  for (const fs::path& file : files) {
    const std::string name = file.filename();
    const bool is_claim = name.starts_with(".tmp-") || !BlobFolder::Item{name}.digest().empty();
    if (is_claim && is_before(file, cleanup.cutoff)) fs::remove(file);
  }
}

using Items = std::vector<BlobFolder::Item>;

/// The id of the cloud job that the object belongs to, if to any.
std::string job_of(const BlobFolder::Item& item) {
  const std::vector<std::string> parts = split(item.name, '/');
  return parts.size() > 2 && parts[0] == "jobs" ? parts[1] : "";
}

class BlobRemover {
 public:
  BlobRemover(Cleanup& cleanup, BlobFolder& blobs, Amount& amount)
      : cleanup_(&cleanup), blobs_(&blobs), amount_(&amount), claims_(cleanup.store->root()) {}

  void run() {
    Items garbage = blobs_->list("");
    const std::string objection = objection_to_jobs(garbage);
    std::erase_if(garbage, [&](const BlobFolder::Item& item) { return !is_garbage(item); });
    // Writers wait for one batch at most.
    constexpr std::size_t batch_size = 500;
    for (std::span<const BlobFolder::Item> rest = garbage; !rest.empty();) {
      const Descriptor block = claims_.block();
      if (const std::string why = objection.empty() ? objection_now() : objection; !why.empty()) {
        leave(rest, why);
        return;
      }
      const std::size_t count = std::min(batch_size, rest.size());
      remove(rest.first(count));
      rest = rest.subspan(count);
    }
  }

 private:
  bool is_garbage(const BlobFolder::Item& item) const {
    if (cleanup_->census.jobs.contains(job_of(item))) return blobs_->place().is_bucket();
    const std::string digest = item.digest();
    if (!blobs_->is_inside() && item.name == digest) return false;  // No blob is at the top.
    return !digest.empty() && !cleanup_->needed.contains(digest) &&
           !(blobs_->is_inside() && item.modified >= cleanup_->cutoff);
  }

  bool is_claimed(const BlobFolder::Item& item) const {
    const fs::path claim = claims_.folder() / item.digest();
    return !item.digest().empty() && fs::exists(claim) &&
           fs::last_write_time(claim) >= cleanup_->cutoff;
  }

  /// Cloud jobs use a bucket without claiming anything.
  std::string objection_to_jobs(const Items& all) const {
    if (!blobs_->place().is_bucket()) return "";
    if (!cleanup_->bucket_user.empty()) return cleanup_->bucket_user + " may have jobs that use it";
    const auto is_foreign_job = [&](const BlobFolder::Item& item) {
      return !job_of(item).empty() && !cleanup_->census.jobs.contains(job_of(item)) &&
             item.modified > cleanup_->cutoff - std::chrono::weeks(1);
    };
    const auto foreign = std::ranges::find_if(all, is_foreign_job);
    if (foreign == all.end()) return "";
    return fmt::format("jobs/{}/ in it is another store's", one_line(job_of(*foreign)));
  }

  std::string objection_now() const {
    const auto is_new = [&](const auto& user) {
      return !cleanup_->census.users.contains(user.first);
    };
    if (blobs_->place().is_bucket() &&
        (std::ranges::any_of(users_of(*cleanup_->store), is_new) || has_new_runs()))
      return "another flowrun command has begun meanwhile";

    const std::string own = member_name_of(*cleanup_->store);
    std::vector<std::string> others;
    for (const BlobFolder::Item& member : blobs_->list(members_folder))
      others.push_back(member.name);
    const bool is_member = std::erase(others, own) > 0;
    if (!others.empty()) {
      return one_line(fmt::format("other stores use it too (if one is gone, delete its file: {})",
                                  fmt::join(others, ", ")));
    }
    if (blobs_->is_inside()) return "";
    if (!is_member) return "this store has not written there, so they may be another's";
    const fs::path above = fs::weakly_canonical(blobs_->place().address).parent_path();
    if (!blobs_->place().is_bucket() && fs::exists(above / "catalog.sqlite") &&
        !fs::equivalent(above, cleanup_->store->root()))
      return "it belongs to another store";
    return "";
  }

  /// Since the census, a new run may have begun, started a job, and died.
  bool has_new_runs() const {
    const std::vector<RunRecord> newest = Catalog(cleanup_->store->catalog()).runs("", 1);
    return !newest.empty() && newest[0].id > cleanup_->census.last_id;
  }

  void remove(std::span<const BlobFolder::Item> batch) {
    Items unclaimed(batch.begin(), batch.end());
    std::erase_if(unclaimed, [&](const BlobFolder::Item& item) { return is_claimed(item); });
    if (!cleanup_->dry_run && !unclaimed.empty()) blobs_->remove(unclaimed);
    for (const BlobFolder::Item& item : unclaimed)
      (item.digest().empty() ? cleanup_->result.leftovers : *amount_).add(item.size);
  }

  void leave(std::span<const BlobFolder::Item> items, const std::string& why) {
    Amount left;
    for (const BlobFolder::Item& item : items) left.add(item.size);
    cleanup_->result.notes.push_back(
        fmt::format("{} keeps {} ({}) that no run here needs: {}.", blobs_->place().address,
                    counted(left.count, "file"), format_size(left.bytes), why));
  }

  Cleanup* cleanup_;
  BlobFolder* blobs_;
  Amount* amount_;
  BlobClaims claims_;
};

}  // namespace

void remove_leftover_files(Cleanup& cleanup) {
  remove_logs(cleanup);
  remove_scratch(cleanup);
  remove_machines(cleanup);
  if (!cleanup.dry_run) remove_claims(cleanup);
}

void remove_unneeded_blobs(Cleanup& cleanup) {
  const auto remove_from = [&](BlobFolder& blobs, Amount& amount) {
    try {
      BlobRemover(cleanup, blobs, amount).run();
    } catch (const std::exception& error) {
      cleanup.result.problems.emplace_back(error.what());
    }
  };
  for (const std::unique_ptr<BlobFolder>& blobs : blob_folders(*cleanup.store))
    remove_from(*blobs, cleanup.result.blobs);
  remove_from(*program_folder(*cleanup.store), cleanup.result.programs);
}

}  // namespace flowrun::upkeep
