#pragma once

// Internal to flowrun: any release may change what is here.

#include <cstddef>
#include <cstdint>

// Each is far above real use, and is there so that a slip ends in a message, not in a full memory
// or disk. docs/command-line.md states them.

namespace flowrun::limits {

inline constexpr std::size_t foreach_width = 1'000'000;
/// No foreach starts that would take its run beyond so many tasks.
inline constexpr std::size_t run_tasks = 5'000'000;
/// Blocks inside blocks.
inline constexpr std::size_t block_depth = 32;
/// Lists, structs and maps inside each other.
inline constexpr std::size_t value_depth = 500;
/// Bytes in a file of parameters or settings.
inline constexpr std::size_t text_file_size = std::size_t{16} << 20;
/// Bytes that are kept of what one attempt prints.
inline constexpr std::uint64_t log_size = std::uint64_t{1} << 30;

}  // namespace flowrun::limits
