#include "backends/ec2/machine_connections.hpp"

#include <algorithm>
#include <ranges>

namespace flowrun::cloud {

MachineConnection::MachineConnection(Machine& machine, const Machine::Shared& shared,
                                     const MachineFolder& folder, const std::stop_token& stop)
    : SshConnection(folder.reach(*shared.settings), folder.name(), shared.agent, stop, [] {}),
      machine_(&machine) {}

void MachineConnection::set_up_delivery(const Bucket& bucket) {
  const Program& s3 = bucket.program();
  send_blobs({s3.code}, [&](const Digest&) { return s3.file(); });
  call(hosts::SetUpDelivery{bucket.place_for_nodes(), s3});
}

void MachineConnection::leave() {
  // A job that is left may be one that a run has yet to adopt. The machine then ends by itself.
  if (call(hosts::ListJobs{}).empty()) machine_->terminate();
}

hosts::Response MachineConnection::exchange(const hosts::Request& request) {
  hosts::Response response = SshConnection::exchange(request);
  const auto has_died = [](const hosts::JobNews& job) {
    return job.status.phase == JobStatus::Phase::dead && job.events.empty();
  };
  // A shutdown may kill the jobs before the relay. The next connection gives the true reason.
  const auto* news = std::get_if<hosts::News>(&response.answer);
  if (news && std::ranges::any_of(std::views::values(news->jobs), has_died) &&
      machine_->is_known_to_be_down())
    throw hosts::Disconnected("it is shutting down");
  return response;
}

hosts::Response EndedMachineConnection::exchange(const hosts::Request& request) {
  const auto mailbox = [&](const std::string& job) -> hosts::Mailbox& {
    return mailboxes_.try_emplace(job, *bucket_, job).first->second;
  };
  if (const auto* order = std::get_if<hosts::ForgetJobs>(&request); order && bucket_) {
    for (const std::string& job : order->jobs) mailbox(job).clear();
  }
  const auto* poll = std::get_if<hosts::Poll>(&request);
  if (!poll) return {};
  hosts::News news;
  for (const auto& [job, offset] : poll->offsets) {
    hosts::JobNews& of_job = news.jobs[job] = {.status = fate_, .offset = offset};
    if (bucket_) of_job.events = mailbox(job).read_events(of_job.offset);
  }
  return {std::move(news)};
}

}  // namespace flowrun::cloud
