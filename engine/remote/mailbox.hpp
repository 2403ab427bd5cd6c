#pragma once

#include "remote/depot.hpp"

namespace flowrun::hosts {

/// One job's objects in a depot: what `JobFolder` is on a host. Objects cannot grow, so its events
/// are in parts, each named by the offset where it begins.
class Mailbox {
 public:
  Mailbox(Depot& depot, const std::string& job) : depot_(&depot), folder_("jobs/" + job + "/") {}

  // The coordinator's side
  void put_spec(const JobSpec& job) { depot_->put(folder_ + "spec", pack(job)); }
  /// They are encrypted, so that neither the bucket nor the key alone gives them away. A key must
  /// be random, and never be used for other secrets.
  void put_secrets(const TextMap& secrets, const std::string& key);
  /// What its service calls it. It exists once the job has been submitted.
  std::optional<std::string> handle();
  void put_handle(const std::string& handle);
  void order_stop() { depot_->put(folder_ + "stop", ""); }
  void leave_reply(const Reply& reply);
  /// Some of the events from `offset` on, which is moved past them.
  std::vector<Executor::Event> read_events(std::uint64_t& offset);
  void clear() { depot_->clear(folder_); }

  // The job's side
  JobSpec spec();
  TextMap secrets(const std::string& key);
  bool must_stop() { return depot_->get(folder_ + "stop").has_value(); }
  std::optional<Reply> reply_to(std::uint64_t sequence);
  /// The offset past the last part.
  std::uint64_t end_of_events();
  /// To repeat a call that failed, give the same bytes: they may have been read.
  void put_events(std::uint64_t offset, std::string_view packed_events);

 private:
  std::string part_name(std::uint64_t offset) const;
  /// A job that was submitted twice has had two keys.
  std::string secrets_name(const std::string& key) const;

  Depot* depot_;
  std::string folder_;
  std::optional<std::string> handle_;
  /// Where the part that was last read begins and ends.
  std::uint64_t part_begin_ = 0;
  std::uint64_t part_end_ = 0;
};

}  // namespace flowrun::hosts
