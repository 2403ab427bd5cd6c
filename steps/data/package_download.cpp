#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <ctime>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <flowrun/support/error.hpp>
#include <flowrun/support/process.hpp>
#include <flowrun/support/text.hpp>
#include <flowrun/support/units.hpp>

#include "transfer.hpp"

namespace flowrun::data {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// The size of the largest file in the folder that was written to since then.
std::uint64_t bytes_arrived(const fs::path& folder, fs::file_time_type since) {
  std::uint64_t largest = 0;
  std::error_code gone;  // The files are another program's, and come and go.
  for (fs::directory_iterator file(folder, gone); file != fs::end(file); file.increment(gone)) {
    if (file->last_write_time(gone) < since) continue;
    if (const std::uint64_t size = file->file_size(gone); !gone) largest = std::max(largest, size);
  }
  return largest;
}

Seconds processor_time(const Process& process) {
  clockid_t clock{};
  timespec time{};
  if (::clock_getcpuclockid(process.id(), &clock) == 0) ::clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

/// Package managers wait for minutes on a silent server, and show progress only on a terminal. So
/// watch their download grow in `arrivals`, and give up when they neither receive nor compute.
ExitStatus supervise(Process& process, const fs::path& arrivals, std::uint64_t expected_size,
                     const Transfer& transfer) {
  const auto started = fs::file_time_type::clock::now();
  struct {
    Clock::time_point time = Clock::now();
    std::uint64_t bytes = 0;
    Seconds work{};
  } last_seen;
  while (true) {
    if (const auto status = process.wait_for(100ms)) return *status;
    const std::uint64_t bytes = bytes_arrived(arrivals, started);
    const Seconds work = processor_time(process);
    if (bytes > 0) transfer.progress.bytes(bytes, bytes <= expected_size ? expected_size : 0);
    if (bytes != last_seen.bytes || work > last_seen.work + 50ms) {
      last_seen = {Clock::now(), bytes, work};
    } else if (Clock::now() - last_seen.time > transfer.patience) {
      process.send_signal(SIGTERM);
      process.wait_for(500ms);
      throw Error("it received nothing for " + format_duration(transfer.patience));
    }
  }
}

/// The cause comes first, and advice follows.
std::string first_lines(std::string_view output) {
  std::vector<std::string> lines = split(trim(output), '\n');
  lines.resize(std::min<std::size_t>(lines.size(), 4));
  return one_line(fmt::to_string(fmt::join(lines, "; ")), 500);
}

void run(Command command, const fs::path& arrivals, std::uint64_t expected_size,
         const Transfer& transfer) {
  const fs::path log = transfer.folder / "errors.log";
  const Descriptor errors = open_file(log, O_WRONLY | O_CREAT | O_TRUNC);
  const Descriptor nothing = open_file("/dev/null", O_RDWR);
  command.descriptors = {
      {STDIN_FILENO, nothing.get()}, {STDOUT_FILENO, nothing.get()}, {STDERR_FILENO, errors.get()}};
  Process process(command);
  if (const ExitStatus status = supervise(process, arrivals, expected_size, transfer);
      !status.ok()) {
    throw Error(fmt::format("it {}: {}", status.describe(), first_lines(read_file(log))));
  }
}

/// Runs in the current folder, so that a project's .npmrc counts too.
void npm_pack(const Package& package, const Transfer& transfer) {
  if (!find_program("npm")) throw Error("npm is not installed; it comes with Node.js");
  const Descriptor nothing = open_file("/dev/null", O_WRONLY);
  const Captured cache =
      run_and_capture({.arguments = {"npm", "config", "get", "cache", "--no-update-notifier"},
                       .descriptors = {{STDERR_FILENO, nothing.get()}}});
  run({.arguments = {"npm", "pack", package.name, "--ignore-scripts", "--pack-destination",
                     transfer.folder, "--fetch-retries=0", "--no-update-notifier",
                     "--loglevel=error"}},
      fs::path(trim(cache.output)) / "_cacache/tmp", package.size, transfer);
}

void apt_download(const Package& package, const Transfer& transfer) {
  if (!find_program("apt-get")) throw Error("apt-get is not installed; Debian and Ubuntu have it");
  std::vector<std::string> options{"-qq", "-o", "Acquire::Retries=0"};
  const auto apt_get = [&](std::initializer_list<std::string> words) {
    Command command{.arguments = {"apt-get"}, .folder = transfer.folder};
    command.arguments.insert(command.arguments.end(), options.begin(), options.end());
    command.arguments.insert(command.arguments.end(), words);
    return command;
  };
  // Containers often come without package lists, and only root may update the system's.
  if (!run_and_capture(apt_get({"download", "--print-uris", package.name})).status.ok()) {
    const fs::path lists = transfer.folder / "lists";
    fs::create_directories(lists / "partial");
    options.insert(options.end(),
                   {"-o", "Dir::State::Lists=" + lists.native(), "-o",
                    "Dir::Cache=" + lists.native(), "-o", "APT::Update::Error-Mode=any"});
    run(apt_get({"update"}), lists / "partial", 0, transfer);
  }
  run(apt_get({"download", package.name}), transfer.folder, package.size, transfer);
}

}  // namespace

fs::path download(const Package& package, const Transfer& transfer) {
  if (package.manager == Package::Manager::npm) {
    npm_pack(package, transfer);
  } else {
    apt_download(package, transfer);
  }
  for (const fs::path& file : fs::directory_iterator(transfer.folder)) {
    if (file.extension() != ".tgz" && file.extension() != ".deb") continue;
    transfer.progress.bytes(fs::file_size(file), fs::file_size(file));
    return file;
  }
  throw Error("it reported success, but left no archive");
}

}  // namespace flowrun::data
