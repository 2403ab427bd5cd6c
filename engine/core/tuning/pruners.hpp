#pragma once

#include "core/tuning/history.hpp"
#include "model/study_settings.hpp"

namespace flowrun {

/// Whether the study's pruner stops the trial with this number, going by its reports so far. With
/// several objectives, trials are compared by their `standings`, so that one on the front goes on.
bool is_to_be_pruned(const StudySettings& settings, std::span<const TrialState> trials,
                     std::size_t number);

}  // namespace flowrun
