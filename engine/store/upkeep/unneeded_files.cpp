#include <fmt/format.h>

#include <flowrun/artifacts/blob_store.hpp>
#include <flowrun/support/text.hpp>

#include "store/store_folder.hpp"
#include "store/upkeep/garbage.hpp"

namespace flowrun::upkeep {
namespace {

bool is_before(const fs::path& path, fs::file_time_type time) {
  std::error_code gone;
  return fs::last_write_time(path, gone) < time && !gone;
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

}  // namespace

void discard(Cleanup& cleanup, const fs::path& path, Amount& amount) {
  const std::uint64_t size = bytes_under(path);
  const std::error_code error = cleanup.dry_run ? std::error_code() : remove_whole(path);
  // Another process is removing it, as the task of a dead coordinator does with its scratch.
  if (error == std::errc::no_such_file_or_directory) return;
  if (error == std::errc::permission_denied && path.parent_path() == cleanup.store->scratch()) {
    cleanup.result.notes.push_back(path.native() + " stays for the `gc` of the user who made it.");
  } else if (error) {
    cleanup.result.problems.push_back(
        fmt::format("cannot remove {}: {}", path.native(), error.message()));
  } else {
    amount.add(size);
  }
}

void remove_unneeded_logs(Cleanup& cleanup) {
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

void remove_leftover_files(Cleanup& cleanup) {
  remove_scratch(cleanup);
  remove_machines(cleanup);
  for (const fs::path& note : entries_of(cleanup.store->stamps())) {
    if (is_before(note, cleanup.cutoff - std::chrono::days(90)))
      discard(cleanup, note, cleanup.result.leftovers);
  }
  if (!cleanup.dry_run) BlobClaims(cleanup.store->root()).remove_older_than(cleanup.cutoff);
}

}  // namespace flowrun::upkeep
