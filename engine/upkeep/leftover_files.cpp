// The files of a store that are not named by their digests.

#include <fmt/format.h>

#include <flowrun/artifacts/blob_claims.hpp>
#include <flowrun/support/text.hpp>

#include "upkeep/garbage.hpp"
#include "upkeep/shelf.hpp"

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

void discard(Sweep& sweep, const fs::path& path, Amount& amount) {
  const std::uint64_t size = bytes_under(path);
  std::error_code error;
  if (!sweep.dry_run) {
    open_up(path);
    fs::remove_all(path, error);
  }
  // Another process is removing it, as the task of a dead coordinator does with its scratch.
  if (error == std::errc::no_such_file_or_directory) return;
  if (error) {
    sweep.result.problems.push_back(
        fmt::format("cannot remove {}: {}", path.native(), error.message()));
  } else {
    amount.add(size);
  }
}

void remove_logs(Sweep& sweep) {
  for (const fs::path& folder : entries_of(sweep.store->logs(0).parent_path())) {
    const auto run = parse_number<RunId>(folder.filename().native());
    if (!run || *run > sweep.census.last_id || sweep.whole.contains(*run)) continue;
    for (const fs::path& log : entries_of(folder)) {
      const auto task = parse_number<TaskId>(log.stem().stem().native());
      if (!task || !sweep.lent[*run].contains(*task)) discard(sweep, log, sweep.result.logs);
    }
    std::error_code is_not_empty;
    if (!sweep.dry_run) fs::remove(folder, is_not_empty);
  }
}

void remove_scratch(Sweep& sweep) {
  for (const fs::path& path : entries_of(sweep.store->scratch())) {
    if (path.filename().native().starts_with(".tmp-") && is_before(path, sweep.cutoff))
      discard(sweep, path, sweep.result.leftovers);
  }
}

void remove_machines(Sweep& sweep) {
  // A machine has no attempt while it starts, and shuts itself down within a day by default.
  const fs::file_time_type old = sweep.cutoff - std::chrono::days(2);
  for (const fs::path& folder : entries_of(sweep.store->root() / "machines")) {
    if (!sweep.census.busy_hosts.contains(folder.filename()) && is_before(folder, old) &&
        fs::exists(folder / "machine.json"))
      discard(sweep, folder, sweep.result.leftovers);
  }
}

void remove_claims(const Sweep& sweep) {
  const BlobClaims claims(sweep.store->root());
  const std::vector<fs::path> files = entries_of(claims.folder());
  const Descriptor block = claims.block();
  for (const fs::path& file : files) {
    const std::string name = file.filename();
    const bool is_claim = name.starts_with(".tmp-") || !Shelf::Item{name}.digest().empty();
    if (is_claim && is_before(file, sweep.cutoff)) fs::remove(file);
  }
}

}  // namespace

void remove_leftover_files(Sweep& sweep) {
  remove_logs(sweep);
  remove_scratch(sweep);
  remove_machines(sweep);
  if (!sweep.dry_run) remove_claims(sweep);
}

}  // namespace flowrun::upkeep
