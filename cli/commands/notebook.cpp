#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <regex>
#include <set>

#include <fmt/format.h>

#include <flowrun/support/loopback.hpp>
#include <flowrun/support/process.hpp>
#include <flowrun/support/text.hpp>
#include <flowrun/support/units.hpp>

#include "backends/backend.hpp"
#include "backends/config.hpp"
#include "commands/commands.hpp"
#include "console.hpp"
#include "running/run_options.hpp"
#include "running/signals.hpp"

namespace flowrun::cli::commands {
namespace {

using namespace std::chrono_literals;

bool is_listening(int port) { return static_cast<bool>(connect_to_loopback(port)); }

/// Brings a port of a task's machine to this one's loopback address, over ssh.
class Tunnel {
 public:
  /// Without a `port` it takes a free one. Returns once it is open, or throws.
  Tunnel(const Backend::SshRoute& route, int their_port, std::optional<int> port);

  int port() const { return port_; }
  /// Opens it again if the connection has broken.
  void keep_up();

 private:
  void start();

  int port_;
  std::vector<std::string> words_;
  Pipe input_ = make_pipe();
  std::optional<Process> ssh_;
  std::chrono::steady_clock::time_point started_;
};

/// Keeps a folder of a machine that will not last on this one too. A relative path is from the
/// home folder, on both. Deleting is not mirrored.
class Mirror {
 public:
  /// Copies what is here to the machine, or throws.
  Mirror(const Backend::SshRoute& route, std::string folder);

  /// Copies back what has changed there, and tells whether it could.
  bool pull();
  /// The same, every ten seconds.
  void keep_up();

 private:
  /// Runs `local | remote`, or the reverse, each in its own copy of the folder.
  bool pipe(const std::string& local, const std::string& remote, bool outwards) const;

  std::string ssh_;
  std::string folder_;
  bool was_last_pull_whole_ = true;
  std::chrono::steady_clock::time_point next_pull_;
};

Tunnel::Tunnel(const Backend::SshRoute& route, int their_port, std::optional<int> port)
    : port_(port ? *port : free_port()), words_(route.command) {
  // Whatever listens there would be sent the token.
  if (is_listening(port_)) throw Error(fmt::format("the port {} is in use", port_));
  // `cat` ends with its input, so the tunnel cannot outlive this process.
  words_.insert(words_.end(), {"-oExitOnForwardFailure=yes", "-L",
                               fmt::format("127.0.0.1:{}:127.0.0.1:{}", port_, their_port), "--",
                               route.host, "cat"});
  start();
  while (!is_listening(port_)) {
    if (ssh_->wait_for(20ms)) throw Error("ssh cannot open a tunnel; its reason is above");
  }
}

void Tunnel::keep_up() {
  if (ssh_->wait_for(0ms) && std::chrono::steady_clock::now() > started_ + 5s) start();
}

void Tunnel::start() {
  started_ = std::chrono::steady_clock::now();
  ssh_.emplace(Command{
      .arguments = words_,
      .descriptors = {{STDIN_FILENO, input_.read_end.get()}, {STDOUT_FILENO, STDERR_FILENO}},
      .own_session = true});
}

Mirror::Mirror(const Backend::SshRoute& route, std::string folder) : folder_(std::move(folder)) {
  for (const std::string& word : route.command) ssh_ += shell_quoted(word) + " ";
  ssh_ += shell_quoted(route.host);
  if (!pipe("tar -c .", "tar -x && touch ~/.flowrun-pulling", true))
    throw Error(fmt::format("cannot copy {} to {}", folder_, route.host));
}

bool Mirror::pipe(const std::string& local, const std::string& remote, bool outwards) const {
  const std::string enter =
      fmt::format("cd && mkdir -p -- {0} && cd -- {0} && ", shell_quoted(folder_));
  const std::string there = ssh_ + " " + shell_quoted(enter + remote);
  const std::string here = "(" + enter + local + ")";
  const std::string script = outwards ? here + " | " + there : there + " </dev/null | " + here;
  return run_and_capture(
             {.arguments = {"bash", "-o", "pipefail", "-c", script}, .own_session = true})
      .status.ok();
}

bool Mirror::pull() {
  // The marks say when the last whole copy began, and when this one did.
  const std::string advance =
      was_last_pull_whole_ ? "mv ~/.flowrun-pulling ~/.flowrun-pulled; " : "";
  const bool is_whole = pipe("tar -x",
                             "{ " + advance +
                                 "touch ~/.flowrun-pulling; } && find . -type f "
                                 "-cnewer ~/.flowrun-pulled -print0 | tar -c --null -T -",
                             false);
  if (std::exchange(was_last_pull_whole_, is_whole) && !is_whole)
    tell(fmt::format("flowrun: the newest changes to {} could not be copied here\n", folder_));
  next_pull_ = std::chrono::steady_clock::now() + std::chrono::seconds(10);
  return is_whole;
}

void Mirror::keep_up() {
  if (std::chrono::steady_clock::now() >= next_pull_) pull();
}

// Jupyter moves on to another port if this one is taken.
constexpr const char* jupyter_script = R"sh(
  cd && mkdir -p "$1" && cd "$1" || exit
  command -v jupyter-lab >/dev/null || {
    echo "there is no jupyter-lab on $(uname -n); give an --env that has jupyterlab" >&2; exit 127; }
  echo "flowrun-notebook host=${FLOWRUN_HOST:-} node=${SLURMD_NODENAME:-}" >&2
  exec jupyter-lab --no-browser --allow-root --ip=127.0.0.1 --port="$((20000 + $$ % 10000))" \
    --ServerApp.shutdown_no_activity_timeout="$2" --MappingKernelManager.cull_idle_timeout="$2" \
    --MappingKernelManager.cull_connected=True --TerminalManager.cull_inactive_timeout="$2" \
    --LabApp.news_url=None --LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate
)sh";

void require_ssh(const Backend& settings) {
  if (!settings.has_ssh())
    throw UsageError(
        fmt::format("a notebook is reached by SSH, which {} does not have", settings.name));
}

/// Follows the server's log, and opens the way to it once it is up.
class NotebookWatcher {
 public:
  NotebookWatcher(const Config& config, std::string token, std::optional<int> port,
                  std::string folder)
      : config_(&config), token_(std::move(token)), port_(port), folder_(std::move(folder)) {}

  void read(std::string_view bytes) {
    static const std::regex announcement(R"(flowrun-notebook host=(\S*?)/?([^/\s]*) node=(\S*))");
    static const std::regex address(R"(http://127\.0\.0\.1:(\d+)/)");
    unread_ += bytes;
    for (std::size_t end = 0; (end = unread_.find('\n')) != std::string::npos;
         unread_.erase(0, end + 1)) {
      const std::string line = unread_.substr(0, std::min<std::size_t>(end, 1000));
      if (std::smatch match; std::regex_search(line, match, announcement)) {
        place_ = {match[1], match[2], match[3]};
        is_open_ = false;  // After a spot machine was reclaimed, this is a new server.
        tunnel_.reset();
        mirror_.reset();
      } else if (!is_open_ && std::regex_search(line, match, address)) {
        open(std::stoi(match[1]));
      } else if (!line.starts_with("[I ") && !line.starts_with("[W ") && !line.starts_with("  ") &&
                 !line.empty()) {
        tell(line + "\n");  // The rest is in the run's log.
      }
    }
  }

  void keep_up() {
    if (tunnel_) tunnel_->keep_up();
    if (mirror_) mirror_->keep_up();
  }

  /// False the first time that it fails.
  bool save_before_the_end() {
    const bool is_saved = !mirror_ || mirror_->pull();
    if (!is_saved && !std::exchange(has_warned_, true)) {
      tell(
          "flowrun: your notebooks could not be copied here. Another Ctrl-C ends the machine even "
          "so.\n");
      return false;
    }
    mirror_.reset();
    return true;
  }

 private:
  void open(int their_port) {
    is_open_ = true;
    const auto& [executor, host, node] = place_;
    if (!executor.empty()) {
      const Backend& backend = *config_->executors.at(executor);
      require_ssh(backend);
      const Backend::SshRoute route =
          backend.route_to(StoreFolder::locate(config_->store), host, node);
      if (route.is_temporary) mirror_.emplace(route, folder_);
      tunnel_.emplace(route, their_port, port_);
    }
    const int port = tunnel_ ? tunnel_->port() : their_port;
    print(fmt::format("http://127.0.0.1:{}/lab?token={}\n", port, token_));
    tell("JupyterLab is ready. Ctrl-C ends it.\n");
  }

  const Config* config_;
  std::string token_;
  std::optional<int> port_;
  std::string folder_;
  std::string unread_;
  std::array<std::string, 3> place_;
  bool is_open_ = false;
  bool has_warned_ = false;
  std::optional<Tunnel> tunnel_;
  std::optional<Mirror> mirror_;
};

/// Declares those options of `exec` that suit a server. Each that is given is added to `words`.
void declare_handed_on(CommandLine& line, std::vector<std::string>& words) {
  const auto hand_on = [&words](const std::string& name) {
    return [&words, name](const std::string& text) { words.insert(words.end(), {name, text}); };
  };
  line.option("--on", "EXECUTOR", hand_on("--on"),
              "Where it runs: local, or a name from flowrun.toml");
  line.option("--env", "NAME", hand_on("--env"), "The conda environment that has JupyterLab");
  const std::set<std::string> resources{"--gpu", "--gpus", "--cpus", "--memory", "--timeout"};
  for (const Syntax::Option& option : syntax_of(exec).options) {
    const std::string& name = option.spelling;
    if (option.group != cloud_options_heading && !resources.contains(name)) continue;
    line.group(option.group);
    if (option.value.empty()) {
      line.flag(name, [&words, name] { words.push_back(name); }, option.help);
    } else {
      line.option(name, option.value, hand_on(name), option.help);
    }
  }
}

}  // namespace

int notebook(Arguments arguments) {
  CommandLine line("notebook [OPTION]...",
                   "Starts JupyterLab, here or on an executor, and prints its address. It is a run "
                   "of `exec`, and ends with Ctrl-C or when it has been idle.");
  std::string folder = "notebooks";
  std::chrono::milliseconds idle = 1h;
  std::optional<int> port;
  std::vector<std::string> words{this_program(), "exec", "--tag=notebook", "--secret=JUPYTER_TOKEN",
                                 "--no-upload"};
  line.option("--folder", "FOLDER", into(folder),
              "Where notebooks are, from the home folder there (default: notebooks)");
  line.option(
      "--idle", "DURATION", [&](const std::string& text) { idle = parse_duration(text); },
      "End idle kernels, and then the server, after so long (default: 1h)");
  line.option("--port", "N", into_port(port),
              "The port on 127.0.0.1, or 0 for a free one (default: 0)");
  declare_handed_on(line, words);
  line.parse(arguments);
  if (port == 0) port.reset();
  const Config config = Config::load();
  if (const auto on = std::ranges::find(words, "--on");
      on != words.end() && config.executors.contains(on[1]))
    require_ssh(*config.executors.at(on[1]));
  words.insert(words.end(),
               {"--", "sh", "-c", jupyter_script, "jupyter", folder,
                std::to_string(std::chrono::ceil<std::chrono::seconds>(idle).count())});

  const std::string token = random_name(64);
  Pipe log = make_pipe();
  catch_interrupts();
  outlive_terminal();
  Process run(
      {.arguments = words,
       .environment = {{"JUPYTER_TOKEN", token}},
       .descriptors = {{STDOUT_FILENO, log.write_end.get()}, {STDERR_FILENO, log.write_end.get()}},
       .own_session = true});
  log.write_end.close();

  NotebookWatcher watcher(config, token, port, folder);
  int status = 0;
  std::array<char, 4096> buffer{};
  for (int interrupts = 0;; watcher.keep_up()) {
    for (; interrupts < interrupt_count(); ++interrupts) {
      if (watcher.save_before_the_end()) run.send_signal(SIGINT);
    }
    if (pollfd source{log.read_end.get(), POLLIN, 0}; ::poll(&source, 1, 200) <= 0) continue;
    const std::size_t count = read_some(log.read_end.get(), buffer, "the server's log");
    if (count == 0) return status != 0 ? status : run.wait().code;
    try {
      watcher.read({buffer.data(), count});
    } catch (const Error& error) {  // A server that cannot be reached must not keep its GPU.
      tell(fmt::format("flowrun: {}\n", error.what()));
      run.send_signal(SIGINT);
      status = 1;
    }
  }
}

}  // namespace flowrun::cli::commands
