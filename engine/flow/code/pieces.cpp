#include "flow/code/pieces.hpp"

#include <algorithm>

#include "model/code.hpp"

namespace flowrun {
namespace {

using namespace std::string_view_literals;

constexpr const char* own_executable = "/proc/self/exe";

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

/// How many bytes the linker filled in.
std::size_t width_of(const Elf64_Rela& relocation) {
  switch (ELF64_R_TYPE(relocation.r_info)) {
    case R_X86_64_NONE:
    case R_X86_64_TLSDESC_CALL:
      return 0;
    case R_X86_64_64:
    case R_X86_64_PC64:
    case R_X86_64_GOTOFF64:
    case R_X86_64_DTPOFF64:
    case R_X86_64_TPOFF64:
      return 8;
    default:
      return 4;
  }
}

/// The number or the string at the start of a pool that many functions share.
std::string_view first_constant(const Elf64_Shdr& pool, std::string_view bytes) {
  const std::string terminator(pool.sh_entsize, '\0');
  if ((pool.sh_flags & SHF_STRINGS) == 0) return bytes.substr(0, terminator.size());
  std::size_t length = 0;
  while (length < bytes.size() && !bytes.substr(length).starts_with(terminator))
    length += terminator.size();
  return bytes.substr(0, length);
}

// `code` is the machine code up to an instruction's address field.
bool is_call_or_jump(std::string_view code) {
  return code.ends_with('\xe8') || code.ends_with('\xe9');
}
bool loads_one_pointer(std::string_view code) {
  constexpr auto mov_movq_movhps_pinsrq = "\x8b\x7e\x16\x22"sv;
  return code.size() > 1 && contains(mov_movq_movhps_pinsrq, code.substr(code.size() - 2, 1));
}

}  // namespace

Pieces::Pieces() : elf_(own_executable), sections_(elf_.sections().size()) {
  if (!elf_.has_relocations()) return;
  survey_symbols();
  survey_handlers();
}

void Pieces::survey_symbols() {
  for (const Elf64_Sym& symbol : elf_.symbols()) {
    if (symbol.st_size == 0 || symbol.st_shndx >= sections_.size()) continue;
    const std::string_view name = elf_.name(symbol);
    const Elf64_Shdr& header = elf_.sections()[symbol.st_shndx];
    Section& section = sections_[symbol.st_shndx];
    if (section.name.empty()) section.name = name;
    if (name == "main") main_ = symbol.st_shndx;
    if (name == "flowrun_training_edition") training_edition_ = symbol.st_shndx;
    // A user's function in flowrun's namespace is in a section that is named after it.
    constexpr std::string_view initialiser = "_GLOBAL__sub_I_";  // And its file's first global.
    const bool is_initialiser = name.starts_with(initialiser);
    section.is_flowruns |=
        (is_initialiser || ELF64_ST_BIND(symbol.st_info) == STB_GLOBAL) &&
        is_flowruns_symbol(name.substr(is_initialiser ? initialiser.size() : 0)) &&
        !contains(elf_.name(header), "_Z");
    section.has_variable |= (header.sh_flags & SHF_WRITE) != 0 &&
                            !elf_.name(header).starts_with(".data.rel.ro") &&
                            !is_librarys_variable(name);
  }
  for (const Elf64_Shdr& section : elf_.sections()) {
    if (section.sh_type != SHT_RELA || (section.sh_flags & SHF_ALLOC) == 0) continue;
    for (const Elf64_Rela& relocation : elf_.entries<Elf64_Rela>(section)) {
      if (ELF64_R_TYPE(relocation.r_info) == R_X86_64_COPY) copied_.push_back(relocation.r_offset);
    }
  }
}

// Only a function's unwinding entry knows its handlers. It names the function, and then its table.
void Pieces::survey_handlers() {
  const std::span<const Elf64_Shdr> headers = elf_.sections();
  std::size_t function = 0;
  for (std::size_t number = 0; number < headers.size(); ++number) {
    if (elf_.name(headers[number]) != ".eh_frame") continue;
    for (const Elf64_Rela& relocation : elf_.relocations(number)) {
      const std::size_t target = symbol_of(relocation).st_shndx;
      if (target >= headers.size()) continue;
      if ((headers[target].sh_flags & SHF_EXECINSTR) != 0) function = target;
      if (elf_.name(headers[target]).starts_with(".gcc_except_table"))
        sections_[function].handlers.push_back(target);
    }
  }
}

const Elf64_Sym& Pieces::symbol_of(const Elf64_Rela& relocation) const {
  return elf_.symbols()[ELF64_R_SYM(relocation.r_info)];
}

const Piece* Pieces::function_at(std::uintptr_t address) {
  const std::span<const Elf64_Shdr> headers = elf_.sections();
  const auto found = std::ranges::find_if(headers, [&](const Elf64_Shdr& header) {
    return address - libraries_.load_address() - header.sh_addr < header.sh_size &&
           elf_.name(header).starts_with(".text.");
  });
  if (found == headers.end() || !elf_.has_relocations()) return nullptr;
  const Piece* piece = piece_of(static_cast<std::size_t>(found - headers.begin()));
  read_pending();
  return piece;
}

// Only code from the same object file can refer to a local symbol.
bool Pieces::uses_flowruns_locals(std::size_t section) const {
  return std::ranges::any_of(elf_.relocations(section), [&](const Elf64_Rela& relocation) {
    const Elf64_Sym& symbol = symbol_of(relocation);
    return ELF64_ST_BIND(symbol.st_info) == STB_LOCAL && symbol.st_shndx < sections_.size() &&
           sections_[symbol.st_shndx].is_flowruns;
  });
}

std::vector<const Piece*> Pieces::start_up() {
  std::vector<const Piece*> roots;
  for (std::size_t number = 0; number < sections_.size(); ++number) {
    if (elf_.sections()[number].sh_type != SHT_INIT_ARRAY) continue;
    for (const Elf64_Rela& relocation : elf_.relocations(number)) {
      const std::size_t initialiser = symbol_of(relocation).st_shndx;
      if (!sections_[initialiser].is_flowruns && !uses_flowruns_locals(initialiser))
        roots.push_back(piece_of(initialiser));
    }
  }
  if (main_ != 0) roots.push_back(piece_of(main_));
  read_pending();
  return roots;
}

const Piece* Pieces::whole_program() {
  if (whole_program_.name.empty()) {
    whole_program_ = {.name = "the executable", .digest = Digest::of_file(own_executable)};
    for (void* handle : libraries_.linked()) whole_program_.links.push_back({library(handle)});
  }
  return &whole_program_;
}

const Piece* Pieces::piece_at(const Extent& extent) {
  const auto [place, is_new] = pieces_.try_emplace(extent);
  if (is_new) pending_.push_back(extent);
  return &place->second;
}

const Piece* Pieces::piece_of(std::size_t section) {
  return piece_at({section, 0, elf_.sections()[section].sh_size});
}

const Piece* Pieces::library(void* handle) {
  const auto [place, is_new] = library_pieces_.try_emplace(handle);
  if (is_new) {
    const fs::path path = Libraries::path_of(handle);
    place->second = {.name = path.filename(), .digest = Digest::of(version_of(path))};
    for (void* needed : Libraries::needed_by(handle))
      place->second.links.push_back({library(needed)});
  }
  return &place->second;
}

void Pieces::read_pending() {
  while (!pending_.empty()) {
    const Extent extent = pending_.back();
    pending_.pop_back();
    read(extent, pieces_.at(extent));
  }
}

void Pieces::read(const Extent& extent, Piece& piece) {
  const auto [number, start, end] = extent;
  const Elf64_Shdr& header = elf_.sections()[number];
  const Section& section = sections_[number];
  // A line's number, and the name that numbers a lambda within its function, are no code.
  const bool is_lambdas_name = section.name.starts_with("_ZTS") && contains(section.name, "Ul");
  if (contains(elf_.name(header), ".Lsrc_loc") || is_lambdas_name) return;

  piece.name = section.name;
  piece.is_variable = section.has_variable;
  const std::string_view bytes = elf_.bytes(header);
  const bool is_code = (header.sh_flags & SHF_EXECINSTR) != 0;
  std::string contents(bytes.empty() ? bytes : bytes.substr(start, end - start));
  Hasher hasher;
  for (const Elf64_Rela& relocation : elf_.relocations(number)) {
    const std::size_t offset = relocation.r_offset - header.sh_addr;
    const std::size_t width = width_of(relocation);
    if (offset < start || offset >= end || width == 0) continue;
    contents.replace(offset - start, width, width, '\0');
    hasher.field(offset - start);
    follow(relocation, is_code ? bytes.substr(0, offset) : "", hasher, piece);
  }
  for (const std::size_t table : section.handlers) piece.links.push_back({piece_of(table)});
  piece.digest = hasher.field(end - start).field(contents).finish();
}

void Pieces::follow(const Elf64_Rela& relocation, std::string_view code_before, Hasher& hasher,
                    Piece& piece) {
  const Elf64_Sym& symbol = symbol_of(relocation);
  const std::size_t number = symbol.st_shndx;
  const auto addend = static_cast<std::uint64_t>(relocation.r_addend);
  const bool is_copied = ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT &&
                         std::ranges::count(copied_, symbol.st_value) > 0;
  if (number == SHN_UNDEF || number >= sections_.size() || sections_[number].is_flowruns ||
      is_copied) {
    hasher.field(elf_.name(symbol)).field(addend);
    for (const Piece* target : behind_import(elf_.name(symbol))) piece.links.push_back({target});
    return;
  }

  const Elf64_Shdr& header = elf_.sections()[number];
  const bool is_section = ELF64_ST_TYPE(symbol.st_info) == STT_SECTION;
  // Thread-local variables share a section, so they are told apart by their names.
  const bool is_per_thread = ELF64_ST_TYPE(symbol.st_info) == STT_TLS;
  if (is_per_thread) hasher.field(elf_.name(symbol));
  const std::uint64_t base = is_per_thread ? 0 : symbol.st_value - header.sh_addr;
  if (const std::uint64_t entry = is_section ? addend : base;
      (header.sh_flags & SHF_MERGE) != 0 && entry < header.sh_size) {
    hasher.field(first_constant(header, elf_.bytes(header).substr(entry)))
        .field(is_section ? 0 : addend);
    return;
  }
  // An optimiser puts a file's nameless pointers side by side, whichever function loads them.
  const std::uint64_t loaded = addend + (ELF64_R_TYPE(relocation.r_info) == R_X86_64_PC32 ? 4 : 0);
  if (is_section && sections_[number].name.empty() && loads_one_pointer(code_before)) {
    for (const Elf64_Rela& pointer : elf_.relocations(number)) {
      const std::uint64_t offset = pointer.r_offset - header.sh_addr;
      if (offset != loaded && offset != loaded + 1) continue;  // `pinsrq` has one byte more.
      piece.links.push_back({piece_at({number, offset, offset + 8})});
      return;
    }
  }
  hasher.field(base + addend);
  piece.links.push_back({piece_of(number), is_call_or_jump(code_before)});
}

const std::vector<const Piece*>& Pieces::behind_import(std::string_view name) {
  const auto [place, is_new] = imports_.try_emplace(name);
  std::vector<const Piece*>& behind = place->second;
  if (!is_new || name.empty()) return behind;
  for (void* handle : libraries_.providing(std::string(name))) behind.push_back(library(handle));
  if (sets_process_state(name)) behind.push_back(&process_state_);
  if (training_edition_ != 0 && contains(name, "5steps"))
    behind.push_back(piece_of(training_edition_));
  return behind;
}

}  // namespace flowrun
