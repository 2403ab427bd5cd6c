#pragma once

#include <elf.h>

#include <map>
#include <span>
#include <unordered_map>
#include <vector>

#include <flowrun/support/digest.hpp>
#include <flowrun/support/files.hpp>

#include "flow/code/libraries.hpp"

namespace flowrun {

/// The sections, symbols and relocations of an executable. It checks nothing, since the only file
/// that it is given is the one that is running.
class ElfFile {
 public:
  explicit ElfFile(const fs::path& path) : file_(path) {
    const Elf64_Ehdr& header = *at<Elf64_Ehdr>(0);
    if (header.e_machine != EM_X86_64 || header.e_shnum == 0) return;
    sections_ = {at<Elf64_Shdr>(header.e_shoff), header.e_shnum};
    section_names_ = at<char>(sections_[header.e_shstrndx].sh_offset);
    relocations_.resize(sections_.size());
    for (const Elf64_Shdr& section : sections_) {
      if (section.sh_type == SHT_SYMTAB) {
        symbols_ = entries<Elf64_Sym>(section);
        symbol_names_ = at<char>(sections_[section.sh_link].sh_offset);
      } else if (section.sh_type == SHT_RELA && (section.sh_flags & SHF_ALLOC) == 0) {
        relocations_[section.sh_info] = entries<Elf64_Rela>(section);
        has_relocations_ = true;
      }
    }
  }

  /// Whether the file is for x86-64, was linked with `--emit-relocs`, and is not stripped.
  bool has_relocations() const { return has_relocations_; }

  std::span<const Elf64_Shdr> sections() const { return sections_; }
  std::span<const Elf64_Sym> symbols() const { return symbols_; }
  /// The relocations that the linker applied to the section with this number.
  std::span<const Elf64_Rela> relocations(std::size_t section) const {
    return relocations_[section];
  }

  std::string_view name(const Elf64_Shdr& section) const {
    return section_names_ + section.sh_name;
  }
  /// Without the version that follows an imported name.
  std::string_view name(const Elf64_Sym& symbol) const {
    const std::string_view versioned = symbol_names_ + symbol.st_name;
    return versioned.substr(0, versioned.find('@'));
  }

  /// Empty for a section that only reserves space.
  std::string_view bytes(const Elf64_Shdr& section) const {
    if (section.sh_type == SHT_NOBITS) return {};
    return file_.bytes().substr(section.sh_offset, section.sh_size);
  }
  template <class Entry>
  std::span<const Entry> entries(const Elf64_Shdr& section) const {
    return {at<Entry>(section.sh_offset), section.sh_size / sizeof(Entry)};
  }

 private:
  template <class T>
  const T* at(std::size_t offset) const {
    return reinterpret_cast<const T*>(file_.bytes().data() + offset);
  }

  MappedFile file_;
  std::span<const Elf64_Shdr> sections_;
  std::span<const Elf64_Sym> symbols_;
  std::vector<std::span<const Elf64_Rela>> relocations_;
  const char* section_names_ = nullptr;
  const char* symbol_names_ = nullptr;
  bool has_relocations_ = false;
};

/// A function, a variable or a library.
struct Piece {
  struct Link {
    const Piece* target;
    bool is_call = false;
  };

  std::string name{};
  /// Covers the piece's own contents and the constants that it uses, but no address.
  Digest digest{};
  /// The pieces that this piece refers to, in order.
  std::vector<Link> links{};
  /// Whether the program may change this piece.
  bool is_variable = false;
};

/// This process's program as a graph of pieces.
///
/// cmake/Fingerprints.cmake has a flow built so that each function and variable stays a section of
/// its own, with the relocations that say what it refers to. An object file that was compiled in
/// another way gives a few large pieces. flowrun's own libraries give none: only the names of what
/// is used from them count.
class Pieces {
 public:
  Pieces();

  /// Null unless a function of the flow's own is at that address.
  const Piece* function_at(std::uintptr_t address);
  /// The code that runs before any step: each file's static initialisers, and `main`.
  std::vector<const Piece*> start_up();
  /// A variable that stands for the process's settings, such as its environment.
  const Piece* process_state() const { return &process_state_; }
  /// The executable with all its libraries, for what cannot be analysed.
  const Piece* whole_program();

 private:
  struct Section {
    /// The name of the section's first symbol.
    std::string_view name{};
    bool is_flowruns = false;
    bool has_variable = false;
    /// The tables that say which exceptions its code catches.
    std::vector<std::size_t> handlers{};
  };
  /// A section's number, and a range of offsets in it.
  using Extent = std::tuple<std::size_t, std::size_t, std::size_t>;

  void survey_symbols();
  void survey_handlers();
  const Elf64_Sym& symbol_of(const Elf64_Rela& relocation) const;
  bool uses_flowruns_locals(std::size_t section) const;

  /// The piece is empty until `read_pending` has been called.
  const Piece* piece_at(const Extent& extent);
  const Piece* piece_of(std::size_t section);
  const Piece* library(void* handle);
  void read_pending();
  void read(const Extent& extent, Piece& piece);
  void follow(const Elf64_Rela& relocation, std::string_view code_before, Hasher& hasher,
              Piece& piece);
  const std::vector<const Piece*>& behind_import(std::string_view name);

  ElfFile elf_;
  Libraries libraries_;
  std::vector<Section> sections_;
  std::size_t main_ = 0;
  std::size_t training_edition_ = 0;
  /// The addresses of libraries' variables that the loader copies into the executable.
  std::vector<std::uint64_t> copied_;

  std::map<Extent, Piece> pieces_;
  std::vector<Extent> pending_;
  std::map<void*, Piece> library_pieces_;
  std::unordered_map<std::string_view, std::vector<const Piece*>> imports_;
  Piece process_state_{.name = "the process's settings", .is_variable = true};
  Piece whole_program_;
};

}  // namespace flowrun
