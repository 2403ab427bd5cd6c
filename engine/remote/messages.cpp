#include "remote/messages.hpp"

#include <cstring>

#include "worker/serialization.hpp"

// NOLINTBEGIN(misc-use-internal-linkage): cereal finds these by argument-dependent lookup
namespace flowrun {

void serialize(auto& archive, Capacity& c) { archive(c.workers, c.cpus, c.memory); }
void serialize(auto& archive, Gpu& g) { archive(g.token, g.identity, g.model, g.memory); }
void serialize(auto& archive, Needs& n) { archive(n.cpus, n.memory, n.gpus, n.gpu_memory); }
void serialize(auto& archive, Executor::Attempt& a) {
  archive(a.spec, a.launch, a.separate_streams, a.job, a.code, a.needs, a.conda);
}
void serialize(auto& archive, Executor::Printed& e) { archive(e.stream, e.bytes); }
void serialize(auto& archive, Executor::Sent& e) { archive(e.message); }
void serialize(auto& archive, Executor::Ended& e) { archive(e.result, e.peak_memory, e.seconds); }
void serialize(auto& archive, Executor::Placed& e) { archive(e.host); }
void serialize(auto& archive, Executor::Waits& e) { archive(e.reason, e.has_machine); }
void serialize(auto& archive, Executor::Began& e) { archive(e.machine, e.devices, e.code); }

namespace hosts {

void serialize(auto& archive, JobSpec& j) {
  archive(j.attempt, j.program, j.libraries, j.allow_cpu, j.is_allocated,
          j.answer_limit_milliseconds);
}
void serialize(auto& archive, JobStatus& s) { archive(s.phase, s.reason, s.kind); }
void serialize(auto& archive, HostFacts& f) { archive(f.capacity, f.gpus, f.environments); }
void serialize(auto& archive, Piece& p) { archive(p.digest, p.offset, p.bytes, p.is_last); }
void serialize(auto& archive, Greet& g) { archive(g.type, g.gpu_type, g.sbatch_options, g.image); }
void serialize(auto& archive, Equip& r) { archive(r.bucket, r.program, r.libraries); }
void serialize(auto& archive, FindMissing& r) { archive(r.digests); }
void serialize(auto& archive, PutBlobs& r) { archive(r.pieces); }
void serialize(auto& archive, ListBlobs& r) { archive(r.artifacts); }
void serialize(auto& archive, GetBlobs& r) { archive(r.digests, r.offset); }
void serialize(auto& archive, Submit& r) { archive(r.jobs, r.secrets); }
void serialize(auto& archive, JobNews& n) { archive(n.status, n.events, n.offset); }
void serialize(auto& archive, News& n) { archive(n.jobs, n.claimed_gpus); }
void serialize(auto& archive, Poll& r) { archive(r.offsets); }
void serialize(auto& archive, Tell& r) { archive(r.job, r.reply); }
void serialize(auto& archive, StopJobs& r) { archive(r.jobs); }
void serialize(auto& archive, ForgetJobs& r) { archive(r.jobs); }
void serialize(auto& archive, Response& r) { archive(r.answer, r.error); }
// NOLINTEND(misc-use-internal-linkage)

template <class T>
std::string pack(const T& value) {
  const std::string cbor = encode(value);
  const std::uint64_t size = cbor.size();
  return std::string(reinterpret_cast<const char*>(&size), sizeof size) + cbor;
}

template <class T>
std::optional<T> unpack(std::string_view& bytes) {
  std::uint64_t size = 0;
  if (bytes.size() < sizeof size) return std::nullopt;
  bytes.copy(reinterpret_cast<char*>(&size), sizeof size);
  if (bytes.size() - sizeof size < size) return std::nullopt;
  T value = decode<T>(bytes.substr(sizeof size, size));
  bytes.remove_prefix(sizeof size + size);
  return value;
}

std::vector<Artifact> artifacts_in(const Executor::Event& event) {
  std::vector<Artifact> artifacts;
  if (const Checkpoint* checkpoint = checkpoint_in(event)) {
    artifacts.push_back(checkpoint->state);
    for (const NamedArtifact& kept : checkpoint->kept) artifacts.push_back(kept.artifact);
  }
  if (const auto* ended = std::get_if<Executor::Ended>(&event)) {
    artifacts = ended->result.outputs;
    for (const NamedArtifact& kept : ended->result.kept) artifacts.push_back(kept.artifact);
  }
  std::erase_if(artifacts, [](const Artifact& artifact) { return artifact.inline_envelope(); });
  return artifacts;
}

void drop_older_checkpoints(std::vector<Executor::Event>& events) {
  auto checkpoints = std::ranges::count_if(events, checkpoint_in);
  std::erase_if(events,
                [&](const auto& event) { return checkpoint_in(event) && --checkpoints > 0; });
}

#define FLOWRUN_PACKED(Type)              \
  template std::string pack(const Type&); \
  template std::optional<Type> unpack(std::string_view&)  // NOLINT(bugprone-macro-parentheses)

FLOWRUN_PACKED(Request);
FLOWRUN_PACKED(Response);
FLOWRUN_PACKED(JobSpec);
FLOWRUN_PACKED(Executor::Event);

}  // namespace hosts
}  // namespace flowrun
