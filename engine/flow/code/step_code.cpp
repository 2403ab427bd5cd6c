#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "flow/code/pieces.hpp"
#include "flow/plan_builder.hpp"

namespace flowrun {
namespace {

using PieceSet = std::unordered_set<const Piece*>;

/// Pieces with all that they refer to, in an order that depends on no address and no name.
class Closure {
 public:
  /// A piece in `passed_over` is added only if it is called, and not for having its address taken.
  void add(const Piece* root, const PieceSet& passed_over = {}) {
    std::size_t next = pieces_.size();
    for (insert(root); next < pieces_.size(); ++next) {
      for (const auto [target, is_call] : pieces_[next]->links) {
        if (is_call || !passed_over.contains(target)) insert(target);
      }
    }
  }

  const std::vector<const Piece*>& pieces() const { return pieces_; }
  bool contains(const Piece* piece) const { return positions_.contains(piece); }

  Digest digest() const {
    Hasher hasher;
    for (const Piece* piece : pieces_) {
      hasher.field(piece->digest.bytes());
      for (const Piece::Link& link : piece->links)
        hasher.field(contains(link.target) ? positions_.at(link.target) : SIZE_MAX);
    }
    return hasher.finish();
  }

 private:
  void insert(const Piece* piece) {
    if (positions_.try_emplace(piece, pieces_.size()).second) pieces_.push_back(piece);
  }

  std::vector<const Piece*> pieces_;
  std::unordered_map<const Piece*, std::size_t> positions_;
};

/// The code that runs in a task's process before its step. No other step does, so only this code
/// can have written a variable that the step reads.
class StartUp {
 public:
  /// The wiring takes the addresses of the `steps`, but does not run them.
  StartUp(const std::vector<const Piece*>& roots, PieceSet steps) : steps_(std::move(steps)) {
    for (const Piece* root : roots) {
      Closure reached;
      reached.add(root, steps_);
      Writer& writer = writers_.emplace_back(root);
      std::ranges::copy_if(reached.pieces(), std::back_inserter(writer.variables),
                           &Piece::is_variable);
    }
  }

  /// Adds each root that shares a variable with the closure, until none is left that does.
  void add_writers_to(Closure& closure) const {
    const auto is_missing = [&](const Writer& writer) {
      return !closure.contains(writer.root) &&
             std::ranges::any_of(writer.variables,
                                 [&](const Piece* variable) { return closure.contains(variable); });
    };
    for (auto next = std::ranges::find_if(writers_, is_missing); next != writers_.end();
         next = std::ranges::find_if(writers_, is_missing))
      closure.add(next->root, steps_);
  }

 private:
  struct Writer {
    const Piece* root;
    std::vector<const Piece*> variables{};
  };

  PieceSet steps_;
  std::vector<Writer> writers_;
};

}  // namespace

ProgramCode find_code_of(const WiredFlow& flow) {
  ProgramCode program;
  std::map<std::vector<std::uintptr_t>, std::vector<std::string>> steps_by_functions;
  for (const auto& [name, body] : flow.steps) {
    steps_by_functions[body.functions].push_back(name);
    if (body.runs_command) program.commands.insert(name);
  }
  Pieces pieces;
  PieceSet functions;
  for (const std::uintptr_t address : steps_by_functions | std::views::keys | std::views::join)
    functions.insert(pieces.function_at(address));
  const StartUp start_up(pieces.start_up(), std::move(functions));

  for (const auto& [addresses, steps] : steps_by_functions) {
    Closure closure;
    for (const std::uintptr_t address : addresses) {
      const Piece* function = pieces.function_at(address);
      closure.add(function ? function : pieces.whole_program());
    }
    closure.add(pieces.process_state());
    start_up.add_writers_to(closure);

    for (const std::string& step : steps) program.code_of_step[step] = program.codes.size();
    Code& code = program.codes.emplace_back(closure.digest().hex());
    for (const Piece* piece : closure.pieces()) {
      code.parts.push_back(piece->digest.prefix());
      program.names.try_emplace(code.parts.back(), piece->name);
    }
  }
  return program;
}

}  // namespace flowrun
