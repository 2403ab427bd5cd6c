#include <algorithm>

#include <fmt/format.h>

#include <flowrun/artifacts/shared_place.hpp>
#include <flowrun/support/text.hpp>
#include <flowrun/support/units.hpp>

#include "store/upkeep/garbage.hpp"
#include "store/upkeep/places.hpp"

namespace flowrun::upkeep {
namespace {

using Item = BlobFolder::Item;
using Items = std::vector<Item>;

/// Gives `remove` the garbage that nobody has claimed, a batch at a time, while claims are blocked.
/// It stops once `remove` gives a reason to, and notes what is left.
void remove_unclaimed(Cleanup& cleanup, const BlobPlace& place, std::span<const Item> garbage,
                      const std::function<std::string(const Items&)>& remove) {
  const BlobClaims claims(cleanup.store->root());
  while (!garbage.empty()) {
    const Descriptor blocked = claims.block();
    const auto batch = garbage.first(std::min(SharedPlace::batch_size, garbage.size()));
    Items unclaimed(batch.begin(), batch.end());
    std::erase_if(unclaimed, [&](const Item& item) {
      return claims.is_held_since(item.digest(), cleanup.cutoff);
    });
    if (const std::string why = unclaimed.empty() ? "" : remove(unclaimed); !why.empty()) {
      Amount left;
      for (const Item& item : garbage) left.add(item.size);
      cleanup.result.notes.push_back(fmt::format("{} keeps {} ({}) that no run here needs: {}.",
                                                 place.address, counted(left.count, "file"),
                                                 format_size(left.bytes), why));
      return;
    }
    garbage = garbage.subspan(batch.size());
  }
}

void clean_own_folder(Cleanup& cleanup, BlobFolder& files, Amount& amount) {
  Items garbage = files.list("");
  std::erase_if(garbage, [&](const Item& item) {
    return item.digest().empty() || cleanup.needed.contains(item.digest()) ||
           item.modified >= cleanup.cutoff;
  });
  remove_unclaimed(cleanup, files.place(), garbage, [&](const Items& batch) -> std::string {
    if (const Items guests = files.list(members_folder); !guests.empty())
      return one_line("another store writes there too (if it is gone, delete " + guests[0].name +
                      ")");
    if (!cleanup.dry_run) files.remove(names_of(batch));
    for (const Item& item : batch) amount.add(item.size);
    return "";
  });
}

/// Cleans a bucket or a folder outside the store.
class SharedCleaner {
 public:
  SharedCleaner(Cleanup& cleanup, std::unique_ptr<BlobFolder> files)
      : cleanup_(&cleanup), shared_(std::move(files), cleanup.store->root()) {}

  void run() {
    take_stock();
    if (!cleanup_->dry_run) mark_what_is_needed();
    Amount shared;
    remove_unclaimed(*cleanup_, place(), garbage(), [&](const Items& batch) {
      if (std::string why = objection_to_jobs(); !why.empty()) return why;
      SharedPlace::Sweep sweep =
          shared_.give_up(names_of(batch), cleanup_->census.jobs, cleanup_->dry_run);
      for (const Item& item : sweep.removed) cleanup_->result.blobs.add(item.size);
      for (const Item& item : sweep.marked_by_others) shared.add(item.size);
      return std::move(sweep.objection);
    });
    if (shared.count > 0) {
      cleanup_->result.notes.push_back(fmt::format("{} keeps {} ({}) for other stores.",
                                                   place().address, counted(shared.count, "file"),
                                                   format_size(shared.bytes)));
    }
    if (job_objects_.empty() || !objection_to_jobs().empty()) return;
    if (!cleanup_->dry_run) shared_.files().remove(names_of(job_objects_));
    for (const Item& item : job_objects_) cleanup_->result.leftovers.add(item.size);
  }

 private:
  struct Blob {
    std::optional<Item> item{};
    std::vector<std::string> markers{};
  };

  const BlobPlace& place() { return shared_.files().place(); }

  void take_stock() {
    for (const Item& item : shared_.files().list("")) {
      const std::string name = item.name.substr(0, item.name.find('.'));
      if (item.name.starts_with(members_folder))
        members_.insert(item.name.substr(members_folder.size()));
      if (place().is_bucket() && cleanup_->census.jobs.contains(job_of(item)))
        job_objects_.push_back(item);
      if (Item{name}.digest().empty() || name[2] != '/') continue;
      if (name == item.name) {
        blobs_[name].item = item;
      } else {
        blobs_[name].markers.push_back(item.name.substr(name.size() + 1));
      }
    }
  }

  bool is_marked(const Blob& blob) const {
    return std::ranges::count(blob.markers, shared_.member()) > 0;
  }

  /// A store that was upgraded, copied or moved needs blobs that it has not marked.
  void mark_what_is_needed() {
    // What is written through a link in place of the store's own folder gets no mark.
    if (place().address == cleanup_->store->blobs().folder) return;
    std::vector<std::string> unmarked;
    bool needs_any = false;
    for (std::string name : cleanup_->needed) {
      const auto blob = blobs_.find(name.insert(2, "/"));
      const bool is_there = blob != blobs_.end() && blob->second.item;
      needs_any |= is_there;
      // The user may yet move blobs from elsewhere to the place for new ones.
      if ((is_there || place() == cleanup_->store->blobs().home) &&
          (blob == blobs_.end() || !is_marked(blob->second)))
        unmarked.push_back(std::move(name));
    }
    if (!members_.contains(shared_.member())) {
      if (!needs_any || shared_.member().empty()) return;
      shared_.join(note_on(*cleanup_->store), false);
    }
    shared_.mark(unmarked);
    // A running coordinator may be of a release that leaves no marks.
    if (cleanup_->census.running.empty()) shared_.vouch_for_marks();
  }

  Items garbage() const {
    Items items;
    for (const auto& [name, blob] : blobs_) {
      const bool is_anothers = std::ranges::any_of(
          blob.markers, [&](const std::string& marker) { return members_.contains(marker); });
      if (!cleanup_->needed.contains(Item{name}.digest()) && (is_marked(blob) || !is_anothers))
        items.push_back(blob.item.value_or(Item{name}));
    }
    return items;
  }

  /// Cloud jobs use a bucket without claiming anything.
  std::string objection_to_jobs() {
    if (!place().is_bucket()) return "";
    if (!cleanup_->bucket_user.empty()) return cleanup_->bucket_user + " may have jobs that use it";
    const auto is_new = [&](const auto& user) {
      return !cleanup_->census.users.contains(user.first);
    };
    // Since the census, a new run may also have begun, started a job, and died.
    const std::vector<RunRecord> newest = Catalog(cleanup_->store->catalog()).runs("", 1);
    const bool has_begun = std::ranges::any_of(users_of(*cleanup_->store), is_new) ||
                           (!newest.empty() && newest[0].id > cleanup_->census.last_id);
    return has_begun ? "another flowrun command has begun meanwhile" : "";
  }

  Cleanup* cleanup_;
  SharedPlace shared_;
  std::set<std::string> members_;
  std::map<std::string, Blob> blobs_;
  Items job_objects_;
};

}  // namespace

void remove_unneeded_blobs(Cleanup& cleanup) {
  const auto attempt = [&](const auto& clean) {
    try {
      clean();
    } catch (const std::exception& error) {
      cleanup.result.problems.emplace_back(error.what());
    }
  };
  const StoreFolder& store = *cleanup.store;
  for (std::unique_ptr<BlobFolder>& files : blob_folders(store)) {
    attempt([&] {
      if (files->place().address == store.blobs().folder && !fs::is_symlink(store.blobs().folder)) {
        clean_own_folder(cleanup, *files, cleanup.result.blobs);
      } else {
        SharedCleaner(cleanup, std::move(files)).run();
      }
    });
  }
  attempt([&] {
    clean_own_folder(cleanup, *BlobFolder::on_disk(store.program({}).parent_path()),
                     cleanup.result.programs);
    for (const fs::path& mark : entries_of(store.root() / "damaged")) {
      if (!cleanup.dry_run && !cleanup.needed.contains(mark.filename()) &&
          fs::last_write_time(mark) < cleanup.cutoff)
        fs::remove(mark);
    }
  });
}

}  // namespace flowrun::upkeep
