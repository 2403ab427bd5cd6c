#include "running/interrupts.hpp"

#include <atomic>
#include <csignal>

namespace flowrun::cli {
namespace {

std::atomic<int> interrupts_seen{0};

void note_interrupt(int /*signal*/) { ++interrupts_seen; }

}  // namespace

void catch_interrupts() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGINT, note_interrupt);
  std::signal(SIGTERM, note_interrupt);
  if (std::signal(SIGHUP, note_interrupt) == SIG_IGN) std::signal(SIGHUP, SIG_IGN);  // nohup
}

int interrupt_count() { return interrupts_seen; }

}  // namespace flowrun::cli
