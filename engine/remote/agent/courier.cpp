#include "remote/agent/courier.hpp"

#include <fmt/format.h>

#include <flowrun/artifacts/references.hpp>

namespace flowrun::hosts {

Courier::Courier(const Site& site, const std::string& job, Depot& depot)
    : folder_(site.job(job)),
      store_(site.store()),
      depot_(&depot),
      mailbox_(depot, job),
      sent_(mailbox_.end_of_events()),
      gathered_(sent_) {}

bool Courier::gather() {
  if (is_sending_) return true;
  bool is_urgent = false;
  for (Executor::Event& event : folder_.read_events(gathered_, message_size)) {
    if (const auto* sent = std::get_if<Executor::Sent>(&event)) {
      const Message::Content& content = sent->message.content;
      if (std::holds_alternative<Metric>(content) || std::holds_alternative<Progress>(content))
        continue;
      if (std::holds_alternative<AskValue>(content) || std::holds_alternative<AskToPrune>(content))
        question_ = sent->message.sequence;
    }
    if (std::holds_alternative<Executor::Printed>(event)) continue;
    is_urgent = true;
    has_ended_ |= std::holds_alternative<Executor::Ended>(event);
    unsent_.push_back(std::move(event));
  }
  return is_urgent || gathered_ - sent_ >= message_size;
}

void Courier::send() {
  if (gathered_ == sent_) return;
  is_sending_ = true;
  drop_older_checkpoints(unsent_);
  for (const Executor::Event& event : unsent_) {
    depot_->send_blobs(blobs_of(store_, artifacts_in(event)),
                       [&](const Digest& digest) { return store_.blobs().path_of(digest); });
  }
  mailbox_.put_events(sent_, folder_.packed_events(sent_, gathered_));
  sent_ = gathered_;
  unsent_.clear();
  is_sending_ = false;
}

void Courier::send_all() {
  for (gather(); gathered_ != sent_; gather()) send();
}

void Courier::fetch_reply() {
  if (const auto reply = question_ ? mailbox_.reply_to(*question_) : std::nullopt) {
    folder_.leave_reply(*reply);
    question_.reset();
  }
}

void Courier::fetch_stop_order() {
  if (mailbox_.must_stop()) folder_.order_stop();
}

void deliver_all(const Site& site, Depot& depot) {
  bool is_complete = true;
  for (const std::string& job : site.job_names()) {
    try {
      Courier(site, job, depot).send_all();
    } catch (const std::exception& error) {  // The others may still be saved.
      fmt::print(stderr, "flowrun-agent: cannot deliver {}: {}\n", job, error.what());
      is_complete = false;
    }
  }
  if (!is_complete) throw Error("some results are only on this machine");
}

}  // namespace flowrun::hosts
