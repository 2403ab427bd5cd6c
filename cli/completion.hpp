#pragma once

#include <cstdint>

#include "commands/table.hpp"
#include "inspecting/browser.hpp"

namespace flowrun::cli {

/// The last part that an address may have.
enum class AddressEnd : std::uint8_t { run = 1, task, artifact };

/// `start` up to its last slash, followed by each name that may come there.
std::vector<std::string> next_addresses(Browser& browser, const std::string& start, AddressEnd end);

/// Lists ways to finish the last of `words`, which are all that follows `flowrun`. A completion
/// that ends in a slash can be continued. If there are none, the shell should offer files.
/// Completing builds nothing, and starts no program of the user's.
std::vector<std::string> complete(Arguments words, std::span<const CommandEntry> commands);

}  // namespace flowrun::cli
