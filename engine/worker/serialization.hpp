#pragma once

#include <flowrun/artifacts/values.hpp>

#include "worker/protocol.hpp"

namespace flowrun {

void serialize(auto& archive, Failure& f) { archive(f.kind, f.cause, f.code); }
void serialize(auto& archive, ParseParameter& p) { archive(p.name, p.cbor); }
void serialize(auto& archive, ParsedParameter& p) { archive(p.cbor, p.error); }
void serialize(auto& archive, Launch& l) {
  archive(l.fresh_process, l.keep_standard_input, l.environment, l.timeout_milliseconds,
          l.grace_milliseconds, l.runs_command, l.memory_limit, l.scratch);
}
void serialize(auto& archive, Report& r) { archive(r.ending, r.stopped, r.peak_memory); }
void serialize(auto& archive, TaskFacts& f) {
  archive(f.run, f.name, f.attempt, f.seed, f.cpus, f.gpus, f.require_gpu, f.checkpoint,
          f.metric_steps, f.grace_milliseconds, f.secrets, f.hidden_variables);
}
void serialize(auto& archive, TaskSpec& s) {
  archive(s.step, s.facts, s.inputs, s.blobs, s.scratch);
}
void serialize(auto& archive, Metric& m) { archive(m.name, m.step, m.value, m.time); }
void serialize(auto& archive, Progress& p) { archive(p.done, p.total, p.unit); }
void serialize(auto& archive, Notice& n) { archive(n.text); }
void serialize(auto& archive, Checkpoint& c) { archive(c.state, c.metric_steps, c.kept); }
void serialize(auto& archive, AskValue& a) { archive(a.name, a.domain); }
void serialize(auto& archive, NamedArtifact& a) { archive(a.name, a.artifact); }
void serialize(auto& archive, Result& r) { archive(r.failure, r.outputs, r.kept, r.pruned); }
void serialize(auto& archive, Message& m) { archive(m.sequence, m.content); }
void serialize(auto& archive, Reply& r) { archive(r.sequence, r.value, r.error); }

}  // namespace flowrun
