#include "runtime/hooks.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <flowrun/artifacts/inspect.hpp>
#include <flowrun/support/linux.hpp>
#include <flowrun/support/text.hpp>
#include <flowrun/support/user.hpp>

#include "runtime/flow_source.hpp"
#include "store/catalog.hpp"

namespace flowrun {
namespace {

constexpr std::chrono::seconds longest_hook{60};
/// A pipe takes so much in one piece.
constexpr std::size_t longest_cause = 512;

std::string summary_of(const Happening& happening) {
  const auto& [status, flow, run, schedule, message] = happening;
  std::string lead = fmt::format("{} {}", run.empty() ? "The schedule " + schedule : run, status);
  if (run.empty() && status != "failed") lead += " a run";
  return message.empty() ? lead : lead + ": " + message;
}

/// Chat services show a webhook's `text`, and would take "<!channel>" in it for an order.
std::string without_markup(std::string_view text) {
  // With a space of no width after it, an @ mentions nobody.
  const std::map<char, std::string> escapes{
      {'<', "&lt;"}, {'>', "&gt;"}, {'&', "&amp;"}, {'@', "@\u200B"}};
  std::string safe;
  for (const char c : text) safe += escapes.contains(c) ? escapes.at(c) : std::string(1, c);
  return safe;
}

/// The address often is a secret, so it goes in a file and on no command line.
std::string curl_settings_for(const Hook& hook) {
  if (!hook.command.empty()) return "";
  const std::string address =
      hook.variable.empty() ? hook.webhook : variable(hook.variable).value_or("");
  if (address.empty()) throw Error(fmt::format("the variable {} is not set", hook.variable));
  return "url = " + json_text(address);
}

Command posting(const MemoryFile& body, const MemoryFile& settings) {
  return {.arguments = {"curl",
                        "--disable",
                        "--silent",
                        "--show-error",
                        "--fail",
                        "--globoff",
                        "--location",
                        "--max-redirs",
                        "0",
                        "--proto",
                        "=http,https",
                        "--max-time",
                        "15",
                        "--retry",
                        "2",
                        "--output",
                        "/dev/null",
                        "--header",
                        "Content-Type: application/json",
                        "--data-binary",
                        "@" + body.path().native(),
                        "--config",
                        settings.path()}};
}

void call_hook(const Hook& hook, const Config& config, const StoreFolder& store,
               const Happening& happening) {
  const auto& [status, flow, run, schedule, message] = happening;
  const Document facts{{"status", status},      {"flow", flow},
                       {"run", or_null(run)},   {"schedule", or_null(schedule)},
                       {"message", message},    {"host", Owner::this_process().host},
                       {"store", store.root()}, {"text", without_markup(summary_of(happening))}};
  const MemoryFile body(json_text(facts) + "\n");
  const MemoryFile settings(curl_settings_for(hook));
  Command command = hook.command.empty() ? posting(body, settings)
                                         : Command{.arguments = {"sh", "-c", hook.command}};
  command.folder = config.file.parent_path();
  command.descriptors = {{STDIN_FILENO, body.descriptor.get()}, {STDOUT_FILENO, STDERR_FILENO}};
  command.own_session = true;
  command.environment = {
      {"FLOWRUN_STORE", store.root()}, {"FLOWRUN_STATUS", status},
      {"FLOWRUN_FLOW", flow},          {"FLOWRUN_RUN", run},
      {"FLOWRUN_MESSAGE", message},    {"FLOWRUN_SUMMARY", summary_of(happening)}};
  Process process(command);
  const std::optional<ExitStatus> ending = process.wait_for(longest_hook);
  if (!ending) ::kill(-process.id(), SIGKILL);
  if (!ending) throw Error(fmt::format("it took more than {} s", longest_hook.count()));
  if (!ending->ok()) throw Error(fmt::format("{} {}", command.arguments[0], ending->describe()));
}

/// The run's coordinator has ended, or has given up.
Happening end_of(const StoreFolder& store, RunId id, const std::string& cause_of_crash) {
  Catalog catalog(store.catalog());
  const RunRecord run = catalog.run(id);
  const Status status = run.status == Status::running ? Status::crashed : run.status;
  std::string message = status == Status::crashed ? cause_of_crash : run.error;
  for (const TaskRecord& task : catalog.unfinished_tasks(run)) {
    if (!message.empty() || task.status != Status::failed || task.caught) continue;
    message = task.name + " " + catalog.attempts(task.origin).back().failure.value().cause;
  }
  return {.status = std::string(name_of(status)),
          .flow = run.flow,
          .run = run.name(),
          .message = one_line(message, 2000)};
}

/// It holds the path of the run's flowrun.toml, and is locked while its watcher lives.
fs::path unreported_file(const StoreFolder& store, RunId run) {
  return store.root() / "unreported" / std::to_string(run);
}

}  // namespace

void call_hooks(const Config& config, const StoreFolder& store, const Happening& happening) {
  for (std::size_t number = 0; const Hook& hook : config.hooks) {
    ++number;
    if (!hook.is_for(happening.flow) ||
        (!hook.on.empty() && std::ranges::count(hook.on, happening.status) == 0))
      continue;
    try {
      call_hook(hook, config, store, happening);
    } catch (const Error& error) {
      tell(fmt::format("flowrun: hook {} of {} failed: {}\n", number, config.file.native(),
                       error.what()));
    }
  }
}

HookWatch::HookWatch(const Config& config, const StoreFolder& store, RunId run) {
  if (config.hooks.empty()) return;
  const fs::path file = unreported_file(store, run);
  create_folders(file.parent_path());
  PendingFile note(file.parent_path());
  note.write(config.file.native());
  const Descriptor lock = lock_file(note.path());
  note.commit(file);

  Pipe pipe = make_pipe();
  lifeline_ = std::move(pipe.write_end);
  watcher_.emplace(
      Command{.arguments = {Build::own().program("flowrun"), watcher_flag, store.root(),
                            std::to_string(run)},
              .environment = {{"FLOWRUN_CONFIG", config.file}},
              .descriptors = {{STDIN_FILENO, pipe.read_end.get()}, {STDOUT_FILENO, lock.get()}},
              .own_session = true});
}

void HookWatch::explain_crash(std::string_view cause) const {
  if (watcher_)
    std::ignore = ::write(lifeline_.get(), cause.data(), std::min(cause.size(), longest_cause));
}

HookWatch::~HookWatch() {
  lifeline_.close();
  if (watcher_) watcher_->wait();
}

void watch_run(const fs::path& root, RunId run) {
  block_stop_signals();
  name_this_process("hook-watcher");  // `pkill flowrun` must spare it.
  const Config config = Config::load();
  const StoreFolder store(root, config.store);
  report_unwatched_runs(store);
  std::string cause(longest_cause, ' ');
  cause.resize(read_some(STDIN_FILENO, cause, "a pipe"));
  call_hooks(config, store, end_of(store, run, cause.empty() ? "its process was killed" : cause));
  fs::remove(unreported_file(store, run));
}

void report_unwatched_runs(const StoreFolder& store) {
  for (const fs::path& file : entries_of(unreported_file(store, 0).parent_path())) {
    const auto run = parse_number<RunId>(file.filename().native());
    const Descriptor opened(::open(file.c_str(), O_RDWR | O_CLOEXEC));
    struct stat facts{};
    if (!run || ::flock(opened.get(), LOCK_EX | LOCK_NB) != 0 ||
        ::fstat(opened.get(), &facts) != 0 || facts.st_uid != ::getuid() || facts.st_nlink == 0)
      continue;
    try {
      if (Catalog(store.catalog()).run(*run).status == Status::running) continue;
      const fs::path settings = read_file(file);
      call_hooks(Config::load({settings, read_text_file(settings)}), store,
                 end_of(store, *run, "its machine went down, or all its processes were killed"));
    } catch (const Error& error) {
      tell(fmt::format("flowrun: cannot call the hooks of an earlier run: {}\n", error.what()));
    }
    fs::remove(file);
  }
}

}  // namespace flowrun
