#pragma once

#include <elf.h>

#include <span>
#include <vector>

#include <flowrun/support/files.hpp>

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

  /// Whether it is for x86-64, was linked with `--emit-relocs`, and is not stripped.
  bool has_relocations() const { return has_relocations_; }

  std::span<const Elf64_Shdr> sections() const { return sections_; }
  std::span<const Elf64_Sym> symbols() const { return symbols_; }
  /// Those that the linker applied to the section with this number.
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

}  // namespace flowrun
