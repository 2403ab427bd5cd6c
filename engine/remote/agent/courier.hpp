#pragma once

#include "remote/agent/site.hpp"
#include "remote/mailbox.hpp"

namespace flowrun::hosts {

/// Carries a job's events from its folder to its mailbox, and the coordinator's orders back. A call
/// that has failed may be repeated.
class Courier {
 public:
  Courier(const Site& site, const std::string& job, Depot& depot);

  /// Whether the mailbox held events before.
  bool has_sent() const { return sent_ > 0; }
  bool has_sent_the_end() const { return has_ended_ && sent_ == gathered_; }
  /// Reads on. True if there is something that should not wait: more than output and metrics.
  bool gather();
  /// Sends what has been gathered, after the blobs that it refers to.
  void send();
  void send_all();
  void fetch_reply();
  void fetch_stop_order();

 private:
  JobFolder folder_;
  ArtifactStore store_;
  Depot* depot_;
  Mailbox mailbox_;
  /// Offsets in the job's events.
  std::uint64_t sent_;
  std::uint64_t gathered_;
  std::vector<Executor::Event> unsent_;
  bool is_sending_ = false;
  bool has_ended_ = false;
  std::optional<std::uint64_t> question_;
};

/// Leaves all that the site's jobs have made in the depot, for a run that adopts them. Throws if
/// some of it could not be sent.
void deliver_all(const Site& site, Depot& depot);

}  // namespace flowrun::hosts
