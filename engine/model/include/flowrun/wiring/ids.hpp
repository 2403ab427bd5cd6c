#pragma once

// Internal to flowrun: any release may change what is here.

#include <cstdint>

namespace flowrun {

// Positions in a plan's lists.
using ValueId = std::uint32_t;
using NodeId = std::uint32_t;
using ScopeId = std::uint32_t;

inline constexpr std::uint32_t no_id = -1U;

/// A step, or a block that holds other nodes. Plans are stored with these numbers.
enum class NodeKind : std::uint8_t {
  step = 0,
  foreach = 1,
  switch_on = 2,
  loop = 3,
  catching = 4,
  study = 5
};

}  // namespace flowrun
