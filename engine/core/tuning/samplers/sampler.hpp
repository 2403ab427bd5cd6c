#pragma once

#include <memory>

#include "core/tuning/history.hpp"
#include "model/study_settings.hpp"

namespace flowrun {

/// Proposes values from its own copy of a study's trials. What it proposes follows from what it has
/// learnt and from the trial's seed, so a resumed study goes on as an unbroken one would.
class Sampler {
 public:
  virtual ~Sampler() = default;

  /// Takes a trial that is new or has changed. New trials come in the order of their numbers.
  virtual void learn(std::size_t number, TrialState trial) = 0;
  /// At least one value of the domain, the most promising first.
  virtual std::vector<Scalar> propose(std::size_t number, const std::string& name,
                                      const Domain& domain) = 0;
};

std::unique_ptr<Sampler> make_sampler(const StudySettings& settings,
                                      std::vector<TrialState> borrowed);

}  // namespace flowrun
