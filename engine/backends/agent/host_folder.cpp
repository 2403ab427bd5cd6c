#include "backends/agent/host_folder.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include <nlohmann/json.hpp>

#include <flowrun/artifacts/file.hpp>
#include <flowrun/artifacts/values.hpp>
#include <flowrun/support/error.hpp>

#include "backends/hosts/connection.hpp"
#include "execution/environments.hpp"

namespace flowrun::hosts {

void JobFolder::create(const JobSpec& job) const {
  create_folders(orders());
  write_file(spec(), pack(job));
}

JobSpec JobFolder::read_spec() const {
  const std::string bytes = read_file(spec());
  std::string_view unread = bytes;
  return unpack<JobSpec>(unread).value();
}

void JobFolder::append(std::string_view packed_events, bool durably) const {
  // Closed each time, since a network file system shows nothing to other machines before that.
  const Descriptor file = open_file(events(), O_WRONLY | O_CREAT | O_APPEND);
  write_all(file.get(), packed_events, events().native());
  if (durably && ::fsync(file.get()) != 0) throw_system_error("sync", events().native());
}

std::vector<Executor::Event> JobFolder::read_events(std::uint64_t& offset, std::size_t most) const {
  std::vector<Executor::Event> found;
  for (bool is_cut_short = fs::exists(events()); is_cut_short && found.empty(); most *= 2) {
    const std::string bytes = read_part(events(), offset, most);
    std::string_view unread = bytes;
    while (auto event = unpack<Executor::Event>(unread)) found.push_back(*std::move(event));
    offset += bytes.size() - unread.size();
    is_cut_short = bytes.size() == most;
  }
  return found;
}

void JobFolder::visit_events(const std::function<void(const Executor::Event&)>& visit) const {
  std::uint64_t offset = 0;
  for (std::vector<Executor::Event> some; !(some = read_events(offset, message_size)).empty();)
    std::ranges::for_each(some, visit);
}

bool JobFolder::has_ended() const {
  bool has_ended = false;
  visit_events(
      [&](const auto& event) { has_ended |= std::holds_alternative<Executor::Ended>(event); });
  return has_ended;
}

std::string JobFolder::packed_events(std::uint64_t begin, std::uint64_t end) const {
  return read_part(events(), begin, end - begin);
}

void JobFolder::cut_events(std::uint64_t size) const {
  if (fs::exists(events())) fs::resize_file(events(), size);
}

void JobFolder::order_stop() const {
  fs::create_directories(orders());
  write_file(orders() / "stop", "");
}

void JobFolder::leave_reply(const Reply& reply) const {
  write_file(orders() / std::to_string(reply.sequence), to_frame(reply));
}

bool JobFolder::has_order(const std::string& name) const {
  // Listed, because a network file system remembers for a while that a name did not exist.
  std::error_code absent;
  return std::ranges::any_of(fs::directory_iterator(orders(), absent),
                             [&](const auto& entry) { return entry.path().filename() == name; });
}

std::optional<Reply> JobFolder::take_reply(std::uint64_t sequence) const {
  const std::string name = std::to_string(sequence);
  if (!has_order(name)) return std::nullopt;
  auto reply = from_frame<Reply>(read_file(orders() / name));
  fs::remove(orders() / name);
  return reply;
}

Names HostFolder::job_names() const {
  Names names;
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator(root / "jobs", absent))
    names.push_back(entry.path().filename());
  return names;
}

fs::path HostFolder::file_of(const Program& program) const {
  return environments() / environment_id(program.libraries) / "programs" / program.code.hex();
}

void HostFolder::install(const Program& program) const {
  install_environment(program.libraries, environments(), true);
  if (!program.conda.empty()) install_environment(program.conda, environments(), true);
  // An environment that is not used for long is tidied away.
  for (std::error_code ignored; const std::string& recipe : {program.libraries, program.conda}) {
    fs::last_write_time(environments() / environment_id(recipe), fs::file_time_type::clock::now(),
                        ignored);
  }
  const fs::path file = file_of(program);
  if (fs::exists(file)) return;
  create_folders(file.parent_path());
  PendingFile copy(file.parent_path(), 0555);
  BlobStore(blobs()).read(program.code, [&](std::string_view bytes) { copy.write(bytes); });
  copy.commit(file);
}

bool HostFolder::has_unpacked(const std::string& path) const {
  return fs::exists(root / (path + ".unpacked"));
}

void HostFolder::unpack(const Unpack& request) const {
  for (const std::string& recipe : request.recipes)
    install_environment(recipe, environments(), true);
  for (const Program& program : request.programs) install(program);

  const Descriptor turn = lock_file(root / "unpack.lock");
  const fs::path target = root / request.path;
  const fs::path record = root / (request.path + ".unpacked");
  const ArtifactStore artifacts = store();
  const Document entries = load_document(artifacts, request.folder);
  const std::optional<std::string> recorded = try_read_file(record);
  const Document earlier = recorded ? from_cbor(*recorded) : Document::object();
  Document changed = Document::object();
  for (const auto& [name, entry] : entries.items()) {
    if (!earlier.contains(name) || earlier[name] != entry) changed[name] = entry;
  }
  for (std::error_code not_empty; const auto& [name, entry] : earlier.items()) {
    if (!entries.contains(name)) fs::remove(path_inside(target, name), not_empty);
  }
  create_folders(target);
  export_entries(artifacts, changed, target);
  write_file(record, to_cbor(entries));
}

}  // namespace flowrun::hosts
