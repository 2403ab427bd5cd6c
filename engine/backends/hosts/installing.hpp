#pragma once

#include "protocol/frames.hpp"
#include "store/store_folder.hpp"

namespace flowrun::hosts {

/// One of flowrun's own programs, such as "flowrun-agent". It is copied into the store, since the
/// checkout may be rebuilt before a connection has to be made again.
Program own_program(std::string_view name, const StoreFolder& store);

/// Shell commands that run the executor's `setup`, and then enter its folder.
std::string entering_script(const std::string& setup, const std::string& folder);

/// Shell commands for that folder, which set `variable` to the program's path there. If it is
/// missing, they run `announce`, install its libraries, and have `receive` write it to "$new".
std::string providing_script(const Program& program, std::string_view variable,
                             std::string_view announce, std::string_view receive);

}  // namespace flowrun::hosts
