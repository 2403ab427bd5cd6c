#pragma once

#include <flowrun/support/digest.hpp>
#include <flowrun/support/files.hpp>

// A large blob's file carries a seal: its digest and its `Checksum`, in an extended attribute. That
// is much quicker to check than the digest, which still decides for a file without a seal.

namespace flowrun {

/// The file must hold the bytes that both sums were made of. Some file systems keep no seals.
void seal(const fs::path& file, const Digest& digest, const Checksum& checksum);

/// Reads the whole file, and gives its digest and seals it.
Digest hash_and_seal(const fs::path& file);

/// Reads the whole file, and tells whether it held the blob with this digest.
bool is_sound(
    const fs::path& file, const Digest& digest,
    const ChunkHandler& handle = [](std::string_view) {});

}  // namespace flowrun
