#pragma once

#include <map>
#include <set>
#include <span>

#include "model/records.hpp"

namespace flowrun {

/// Knows which points have been tried. Nobody declares the space, so it is known only from the
/// trials: their suggestions are paths in a tree, and a path that no trial has gone beyond is a
/// point. No question takes longer as the trials grow in number.
class TriedPoints {
 public:
  using Path = std::span<const Suggestion>;

  /// An open trial has come so far. Call `leave` before it goes on, and when it ends.
  void arrive(Path path) { count(root_, path, 1); }
  void leave(Path path) { count(root_, path, -1); }

  /// Whether one more trial is sure of a new point, after each open trial has taken one.
  bool has_room() const { return root_.room > 0; }

  // For a trial that has arrived at `path`, and asks for its next value:

  /// Whether it could only repeat a point with this value.
  bool is_exhausted(Path path, const Scalar& value) const;
  /// The first value of a finite domain that is not exhausted, if there is one.
  std::optional<Scalar> first_untried(Path path, const Domain& domain);

 private:
  struct Node {
    std::map<Scalar, Node> children;
    /// The values of the children that have room.
    std::set<Scalar> roomy;
    /// How many values the next hyperparameter has, once a trial has asked for it.
    std::int64_t values = 0;
    /// All values with a lower index are children.
    std::uint64_t next_index = 0;
    std::int64_t open_trials = 0;
    std::int64_t room_in_children = 0;
    /// At least so many more trials can pass through the node to a new point.
    std::int64_t room = 1;
  };

  static void count(Node& node, Path path, int change);
  static auto& node_at(auto& root, Path path);

  Node root_;
};

}  // namespace flowrun
