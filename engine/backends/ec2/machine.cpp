#include "backends/ec2/machine.hpp"

#include <algorithm>
#include <condition_variable>
#include <ranges>
#include <thread>

#include <fmt/format.h>

#include <flowrun/support/units.hpp>

namespace flowrun::cloud {
namespace {

using namespace std::chrono_literals;

void pause_unless_stopped(std::chrono::steady_clock::duration time, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, time, [] { return false; });
  if (stop.stop_requested()) throw hosts::Disconnected("flowrun gave up waiting");
}

bool is_lack_of_machines(const Refusal& refusal) { return refusal.code().ends_with("Capacity"); }

bool may_pass_later(const Refusal& refusal) {
  const std::string& code = refusal.code();
  // EC2 may not know yet a group that it has just made.
  return is_lack_of_machines(refusal) || code.ends_with("Exceeded") ||
         code == "InvalidGroup.NotFound";
}

}  // namespace

Machine::Machine(Shared& shared, MachineFolder folder, std::optional<MachineOrder> order)
    : shared_(&shared),
      folder_(std::move(folder)),
      order_(std::move(order)),
      ec2_(folder_.exists() ? folder_.record().region : ""),
      has_answered_(!order_) {
  if (!folder_.exists()) end("lost its machine, which was terminated");
}

std::unique_ptr<hosts::Connection> Machine::connect(const std::stop_token& stop,
                                                    const hosts::Notify& notify) {
  if (!has_answered_) {
    if (!was_ordered_) launch(stop, notify);
    if (auto connection = await_boot(stop)) return connection;
  } else if (!is_known_to_be_down()) {
    is_paid_for_ = true;
    return std::make_unique<MachineConnection>(*this, *shared_, folder_, stop);
  } else if (auto connection = fate_ ? nullptr : wake(stop, notify)) {
    return connection;
  }
  return std::make_unique<EndedMachineConnection>(
      *this, fate_.value(), shared_->bucket ? shared_->bucket->open() : nullptr);
}

void Machine::launch(const std::stop_token& stop, const hosts::Notify& notify) {
  const Ec2Backend& settings = *shared_->settings;
  MachineOrder order = order_.value();
  order.user_data = user_data_for(settings, folder_.keys());
  was_ordered_ = true;
  Clock::time_point since = Clock::now();
  for (Clock::duration pause = 1s; !fate_; pause = std::min<Clock::duration>(pause * 2, 30s)) {
    try {
      instance_ = ec2_.launch(settings.cloud, order);
      is_paid_for_ = true;
      ++shared_->launched;
      announce(notify);
      return;
    } catch (const Error& error) {
      const auto* refusal = dynamic_cast<const Refusal*>(&error);
      // Another machine may use up the quota. If none has started, the settings are likely wrong.
      if (shared_->launched > shared_->given_back) since = Clock::now();
      const bool is_patient = shared_->launched > 0 || (refusal && is_lack_of_machines(*refusal));
      if ((refusal && !may_pass_later(*refusal)) ||
          Clock::now() - since > (is_patient ? settings.patience : 20s)) {
        end(fmt::format("could not get a machine: {}", error.what()));
        return;
      }
      if (pause > 1s) notify(fmt::format("waiting for a {}: {}", order.type, error.what()));
    }
    pause_unless_stopped(pause, stop);
  }
}

void Machine::announce(const hosts::Notify& notify) const {
  const Ec2Backend& settings = *shared_->settings;
  const auto [region, type] = folder_.record();
  notify(fmt::format("starting {} ({}{} in {}); it ends by itself if flowrun is gone for {}",
                     folder_.name(), settings.cloud.spot ? "spot " : "", type, region,
                     format_duration(settings.cloud.lifetime)));
}

std::unique_ptr<hosts::Connection> Machine::wake(const std::stop_token& stop,
                                                 const hosts::Notify& notify) {
  notify(fmt::format("starting {} again, to collect what is on its disk", folder_.name()));
  const Clock::time_point began = Clock::now();
  for (Clock::duration pause = 250ms; !fate_; pause = std::min<Clock::duration>(pause * 2, 4s)) {
    try {
      if (instance_.state == "stopped") ec2_.start(instance_);
      is_paid_for_ = true;
      look_up();
      if (instance_.is_alive())
        return std::make_unique<MachineConnection>(*this, *shared_, folder_, stop);
    } catch (const hosts::Disconnected&) {
      if (Clock::now() - began > shared_->settings->patience + 5min) throw;
    }
    pause_unless_stopped(pause, stop);
  }
  return nullptr;
}

std::unique_ptr<hosts::Connection> Machine::await_boot(const std::stop_token& stop) {
  // The limit is as long as the machine itself waits for its first connection.
  const auto limit = shared_->settings->patience + 5min;
  const Clock::time_point began = Clock::now();
  for (Clock::duration pause = 250ms; !fate_; pause = std::min<Clock::duration>(pause * 2, 4s)) {
    try {
      look_up();
      if (fate_) break;
      auto connection = std::make_unique<MachineConnection>(*this, *shared_, folder_, stop);
      if (shared_->bucket) connection->set_up_delivery(*shared_->bucket);
      has_answered_ = true;
      return connection;
    } catch (const Error& error) {
      if (dynamic_cast<const hosts::Disconnected*>(&error) && Clock::now() - began < limit) {
        pause_unless_stopped(pause, stop);
        continue;
      }
      terminate();
      end(fmt::format("got a machine that could not be used: {}", error.what()));
    }
  }
  return nullptr;
}

void Machine::look_up() {
  const std::optional<Instance> instance = ec2_.find(folder_.name());
  if (!instance && !has_answered_) throw hosts::Disconnected("EC2 does not list it yet");
  instance_ = instance.value_or(Instance());
  // Anyone but the machine itself who stops it under a live run means its tasks to end.
  const bool may_wake = has_answered_ && instance_.is_stopped() && !instance_.was_reclaimed() &&
                        (!order_ || instance_.state_reason != "Client.UserInitiatedShutdown");
  if (!instance) {
    end("lost its machine, which EC2 no longer lists");
  } else if (instance->is_alive()) {
    const bool is_private = shared_->settings->cloud.private_address;
    const std::string& address = is_private ? instance->private_address : instance->public_address;
    if (address.empty()) throw hosts::Disconnected("it has no address; see `private_address`");
    folder_.set_address(address);
  } else if (!may_wake) {
    fate_ = instance->fate();
  }
}

bool Machine::is_known_to_be_down() try {
  if (!fate_) look_up();
  return fate_ || instance_.is_stopped();
} catch (const Error&) {
  if (!folder_.has_address()) throw;
  return false;
}

void Machine::drop_disk() {
  if (instance_.is_stopped() && (instance_.was_reclaimed() || !has_answered_)) terminate();
}

void Machine::terminate() {
  for (int tries_left = 5;; std::this_thread::sleep_for(2s)) {
    try {
      // The answer to a launch may have been lost.
      if (instance_.id.empty()) instance_ = ec2_.find(folder_.name()).value_or(Instance());
      if (!instance_.id.empty()) ec2_.terminate(instance_);
      break;
    } catch (const Error& error) {  // EC2 may not know yet a machine that it has just started.
      if (--tries_left > 0) continue;
      throw Error(
          fmt::format("cannot terminate {0} ({1}). It will shut itself down, or run "
                      "`flowrun machines stop {0}`",
                      folder_.name(), error.what()));
    }
  }
  instance_ = {};
  end("lost its machine, which was terminated");
  folder_.remove();
}

void Machine::abandon(bool holds_work) {
  if (order_ && is_paid_for_) ++shared_->given_back;
  if (order_ && (!has_answered_ || !holds_work)) {  // No other run has jobs on it.
    if (was_ordered_ && (!fate_ || instance_.is_stopped())) terminate();
    folder_.remove();
  } else if (!fate_) {
    throw Error(
        fmt::format("{0} is left with jobs that `resume` can adopt. It shuts itself down when "
                    "they have ended; to give them up: flowrun machines stop {0}",
                    folder_.name()));
  }
}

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
