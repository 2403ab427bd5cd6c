#pragma once

#include <map>

#include "store/store_folder.hpp"

// A store's users are the processes that may have put something in it that the catalog does not
// show yet. Each locks a file in `users/`, and `gc` spares all that is newer than the oldest file.

namespace flowrun {

/// Counts this process among the store's users until it exits, unless the store is read-only to it.
/// A store of a later version is refused untouched.
void use_store(const StoreFolder& store);

std::string user_name_of(const Owner& process);

/// When each user began, by the clock of the store's file system.
using StoreUsers = std::map<std::string, fs::file_time_type>;
/// Returns the users that are alive, and removes the files of the others.
StoreUsers users_of(const StoreFolder& store);

}  // namespace flowrun
