#pragma once

#include "backends/cloud/cloud.hpp"
#include "execution/executor.hpp"

namespace flowrun::cloud {

/// flowrun's own table of machine types, with the user's `[prices]` over it.
class PriceList {
 public:
  explicit PriceList(const CloudSettings& settings);

  /// The type that the settings name, else the cheapest that fits. Throws a `UsageError` if the
  /// needs are beyond that one, or beyond all.
  MachineType type_for(const Needs& needs) const;
  /// With no size or price, if it is not in the table.
  MachineType named(const std::string& name) const;
  std::optional<double> hourly(const MachineType& type) const;
  /// What a task costs on a machine of that type, by its `share_of` it.
  Charge share(const MachineType& type, const Needs& needs) const;

 private:
  const CloudSettings* settings_;
  std::vector<MachineType> types_;
};

/// The part of a machine that a task keeps from others: its largest share of the cores, the memory
/// or the GPUs. All of it, if the size is unknown.
double share_of(const MachineType& type, const Needs& needs);

/// What tasks can have of its memory, beside the system.
inline std::uint64_t usable_memory(const MachineType& type) { return type.memory / 10 * 9; }

}  // namespace flowrun::cloud
