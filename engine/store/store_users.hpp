#pragma once

#include <map>

#include "store/store_folder.hpp"

// The processes that may have put something in a store that its catalog does not show yet. Each
// holds the lock on a file in `users/`, and `gc` spares all that is newer than the oldest of those.

namespace flowrun {

/// Counts this process among the store's users until it exits, unless the store is read-only to it.
/// A store of a later version is refused untouched.
void use_store(const StoreFolder& store);

/// The name of a process among the users.
std::string user_name_of(const Owner& process);

/// When each began, by the clock of the store's file system.
using StoreUsers = std::map<std::string, fs::file_time_type>;
/// Those that are alive. The files of the others are removed.
StoreUsers users_of(const StoreFolder& store);

}  // namespace flowrun
