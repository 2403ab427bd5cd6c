// The part of `Dataflow` that holds a study's trials. Which to add is decided outside.

#include <flowrun/artifacts/values.hpp>

#include "scheduler/dataflow.hpp"

namespace flowrun {

void Dataflow::start_study(Site block, const std::vector<Artifact>& settings) {
  Frame::NodeState& state = state_at(block);
  state.study = static_cast<StudyId>(studies_.size());
  // The study counts as one of its own frames until it is closed, so it outlasts its last trial.
  state.unfinished = 1;
  studies_.push_back({block});
  const NodeId step = plan_->scopes[node_at(block).bodies[0]].nodes[0];
  events_.emplace_back(StudyReady{*state.study, describe_task(*block.frame, step).name, settings});
}

void Dataflow::add_trial(StudyId study) {
  const Site block = studies_.at(study).block;
  const auto number = static_cast<std::int64_t>(state_at(block).frames.size());
  enter(block, node_at(block).bodies[0], save_artifact(*store_, number));
}

void Dataflow::end_study(StudyId study, std::size_t best) {
  studies_.at(study).best = best;
  if (--state_at(studies_[study].block).unfinished == 0) conclude_study(study);
}

void Dataflow::fail_study(StudyId study, const std::string& reason) {
  studies_.at(study).failure = reason;
  if (--state_at(studies_[study].block).unfinished == 0) conclude_study(study);
}

void Dataflow::conclude_study(StudyId study) {
  const auto& [block, best, failure] = studies_[study];
  if (!best) {
    fail_block(block, failure);
    return;
  }
  const Frames::Values yield = frames_.yield_of(*state_at(block).frames[*best]);
  finish(block, yield.artifacts, yield.artifacts.back().digest(), state_at(block).ancestry);
}

}  // namespace flowrun
