#include "flow/backtrace.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <typeinfo>

#include "model/code.hpp"

namespace flowrun {

// GCC's copy of libbacktrace. `std::stacktrace` is built on it, but leaves out the callers of
// inlined functions, and so most of the user's lines.
namespace libbacktrace {

using OnFrame = int(void* data, std::uintptr_t address, const char* file, int line,
                    const char* function);
using OnError = void(void* data, const char* message, int number);

void* create_state(const char* program, int threaded, OnError*,
                   void* data) asm("__glibcxx_backtrace_create_state");
int walk(void* state, int skipped, OnFrame*, OnError*, void* data) asm("__glibcxx_backtrace_full");

}  // namespace libbacktrace

namespace {

bool is_users_file(std::string_view path) {
  constexpr std::array of_libraries{"/include/c++/",     "/libstdc++-v3/",   "/libgcc/",
                                    "/include/flowrun/", "/include/torch/",  "/include/ATen/",
                                    "/include/c10/",     "/include/cereal/", "/sysroot/",
                                    "/engine/flow/"};
  return path.starts_with('/') && std::ranges::none_of(of_libraries, [&](const char* folder) {
           return path.find(folder) != std::string_view::npos;
         });
}

struct Printing {
  const char* heading;
  int frames = 0;
};

int print_frame(void* data, std::uintptr_t /*address*/, const char* file, int line,
                const char* function) {
  constexpr int most_frames = 20;
  auto& [heading, frames] = *static_cast<Printing*>(data);
  if (!file || !is_users_file(file)) return 0;
  if (function && std::string_view(function) == "main") return 1;
  if (frames++ == 0) ::dprintf(STDERR_FILENO, "%s\n", heading);
  ::dprintf(STDERR_FILENO, "  %s:%d", file, line);
  ::dprintf(STDERR_FILENO, " in %.100s\n", readable_name(function ? function : "?").c_str());
  return frames == most_frames ? 1 : 0;
}

void print_backtrace(Printing printing) {
  const auto ignore = [](void* /*data*/, const char* /*message*/, int /*number*/) {};
  if (void* state = libbacktrace::create_state(nullptr, 0, ignore, nullptr))
    libbacktrace::walk(state, 0, print_frame, ignore, &printing);
}

volatile std::sig_atomic_t fatal_signal = 0;

void on_crash(int signal) {
  fatal_signal = signal;
  // The crash may have left a lock held.
  std::signal(SIGALRM, [](int) { std::raise(fatal_signal); });
  ::alarm(10);
  print_backtrace({"Crashed at"});
  std::raise(signal);
}

std::atomic<bool> reports_throws = true;

}  // namespace

// NOLINTNEXTLINE(misc-use-internal-linkage): other files link to its one object.
struct ThrowSiteType final : std::type_info {
  ThrowSiteType() noexcept : type_info("ThrowSite") {}

  bool __do_catch(const type_info* /*thrown*/, void** /*object*/,
                  unsigned /*outer*/) const override {
    if (reports_throws) print_backtrace({"Thrown at"});
    return false;
  }
};

// Stands for `typeid(ThrowSite)`, which the compiler leaves to the file that has its destructor.
extern const ThrowSiteType throw_site_type asm("_ZTIN7flowrun9ThrowSiteE");
const ThrowSiteType throw_site_type;

void stop_reporting_throws() { reports_throws = false; }

void report_crashes() {
  struct sigaction once{};
  once.sa_handler = on_crash;
  once.sa_flags = static_cast<int>(SA_ONSTACK | SA_RESETHAND | SA_NODEFER);
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT}) {
    struct sigaction now{};
    ::sigaction(signal, nullptr, &now);
    if (now.sa_handler == SIG_DFL) ::sigaction(signal, &once, nullptr);
  }
  // For a step that has overflowed its stack.
  static std::array<char, 256 << 10> spare;
  const stack_t stack{.ss_sp = spare.data(), .ss_flags = 0, .ss_size = spare.size()};
  ::sigaltstack(&stack, nullptr);
}

}  // namespace flowrun

#ifdef __SANITIZE_THREAD__
/// `on_crash` allocates memory knowingly, and has its alarm in case that hangs.
extern "C" const char* __tsan_default_suppressions() { return "signal:on_crash"; }
#endif
