// The records are those of section 4.3 of PKWARE's APPNOTE.TXT.

#include "zip_writer.hpp"

#include <zlib.h>

#include "bytes.hpp"

namespace flowrun {
namespace {

using U16 = std::uint16_t;
using U32 = std::uint32_t;
using U64 = std::uint64_t;

constexpr U16 zip64_version = 45;
constexpr std::size_t content_alignment = 64;
/// These stand for a number that is given in a ZIP64 record.
constexpr U16 elsewhere16 = 0xFFFF;
constexpr U32 elsewhere32 = 0xFFFFFFFF;

/// The numbers one after another, each as wide as its type.
template <class... Numbers>
std::string pack(Numbers... numbers) {
  std::string bytes;
  (append_number<Numbers>(bytes, numbers), ...);
  return bytes;
}

U16 length_of(std::string_view field) { return static_cast<U16>(field.size()); }

std::string extra_field(std::string_view id, const std::string& content) {
  return std::string(id) + pack(length_of(content)) + content;
}

/// What a file's local header and its entry in the directory have in common.
std::string description(U32 crc, std::string_view name, std::string_view extra) {
  constexpr U16 flags = 0;
  constexpr U16 uncompressed = 0;
  constexpr U16 midnight = 0;
  constexpr U16 first_of_january_1980 = 0x21;
  return pack(zip64_version, flags, uncompressed, midnight, first_of_january_1980, crc, elsewhere32,
              elsewhere32, length_of(name), length_of(extra));
}

}  // namespace

void ZipWriter::add(std::string_view name, std::string_view content) {
  const auto crc = static_cast<U32>(
      ::crc32_z(0, reinterpret_cast<const Bytef*>(content.data()), content.size()));
  const U64 size = content.size();
  const std::string zip64_id = pack(U16{1});

  const std::string placement = extra_field(zip64_id, pack(size, size, written_));
  directory_ += "PK\1\2" + pack(zip64_version) + description(crc, name, placement);
  // No comment, the first disk, and no attributes.
  directory_ += pack(U16{0}, U16{0}, U16{0}, U32{0}, elsewhere32).append(name) + placement;
  ++files_;

  const auto local_header = [&](std::size_t padding) {
    // "FB" is the field that PyTorch pads with.
    const std::string extra =
        extra_field(zip64_id, pack(size, size)) + extra_field("FB", std::string(padding, 'Z'));
    return "PK\3\4" + description(crc, name, extra).append(name) + extra;
  };
  write(local_header(padding_for(written_ + local_header(0).size(), content_alignment)));
  write(content);
}

void ZipWriter::finish() {
  const U64 directory_start = written_;
  write(directory_);

  constexpr U32 disk = 0;
  const U64 end_start = written_;
  const std::string end = pack(zip64_version, zip64_version, disk, disk, files_, files_,
                               U64{directory_.size()}, directory_start);
  write("PK\6\6" + pack(U64{end.size()}) + end);
  write("PK\6\7" + pack(disk, end_start, /*disks*/ U32{1}));
  write("PK\5\6" + pack(U16{disk}, U16{disk}, elsewhere16, elsewhere16, elsewhere32, elsewhere32,
                        /*comment length*/ U16{0}));
}

void ZipWriter::write(std::string_view bytes) {
  out_(bytes);
  written_ += bytes.size();
}

}  // namespace flowrun
