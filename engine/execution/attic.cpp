#include "execution/attic.hpp"

#include <flowrun/artifacts/kept_copies.hpp>
#include <flowrun/support/text.hpp>

namespace flowrun {
namespace {

/// What cannot be removed is left for `gc`, which says why.
void remove_scratch(const fs::path& path) { std::ignore = remove_whole(path); }

/// Gives the new path, or an empty one if nothing could be moved.
fs::path move_into(const fs::path& attics, const fs::path& path) {
  const fs::path target = attics / (".tmp-" + random_name(16));
  std::error_code error;
  fs::rename(path, target, error);
  return error ? fs::path() : target;
}

}  // namespace

void Attic::take(const fs::path& scratch, const fs::path& attics) {
  if (std::error_code unreadable; !fs::exists(scratch, unreadable)) return;
  const fs::path moved = attics.empty() ? fs::path() : move_into(attics, scratch);
  if (moved.empty()) {
    remove_scratch(scratch);
    return;
  }
  copies_ = move_into(attics, moved / kept_copies);
  // This waits for the last removal, so that scratch cannot pile up. A quick one is seen to its
  // end.
  removal_ = std::async(std::launch::async, remove_scratch, moved);
  removal_.wait_for(std::chrono::seconds(1));
}

void Attic::hand_copies_to(const fs::path& scratch) {
  if (copies_.empty()) return;
  std::error_code error;
  fs::create_directories(scratch, error);
  fs::rename(copies_, scratch / inherited_copies, error);
  if (error) remove_scratch(copies_);
  copies_.clear();
}

void Attic::clear() {
  if (!copies_.empty()) remove_scratch(std::exchange(copies_, {}));
  removal_ = {};
}

}  // namespace flowrun
