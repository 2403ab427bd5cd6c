#pragma once

#include <map>
#include <unordered_map>

#include <flowrun/support/digest.hpp>

#include "flow/code/elf_file.hpp"
#include "flow/code/libraries.hpp"

namespace flowrun {

/// A function, a variable or a library.
struct Piece {
  struct Link {
    const Piece* target;
    bool is_call = false;
  };

  std::string name{};
  /// Of its own contents, with the constants that it uses and without any address.
  Digest digest{};
  /// The pieces that it refers to, in order.
  std::vector<Link> links{};
  /// Whether the program may change it.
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
    /// The first symbol in it.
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
