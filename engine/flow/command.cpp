#include "flow/command.hpp"

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <climits>
#include <csignal>
#include <future>
#include <thread>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <flowrun/artifacts/inspect.hpp>
#include <flowrun/flow.hpp>
#include <flowrun/support/linux.hpp>
#include <flowrun/support/text.hpp>

#include "flow/reports/command_reports.hpp"
#include "flow/worker.hpp"

namespace flowrun {
namespace {

using namespace std::chrono_literals;

/// The program and all that it has started, if they still live. The forker adopts those whose
/// parent has ended. The worker's other children are its own helpers.
std::vector<int> processes_of(const Process& program) {
  const bool is_supervised = variable(forker_variable) == std::to_string(::getppid());
  std::vector<int> ids = descendants(is_supervised ? ::getppid() : ::getpid());
  std::erase_if(ids, [&](int id) {
    const auto facts = examine_process(id);
    return !facts || facts->is_zombie || id == ::getpid() ||
           (facts->parent == ::getpid() && id != program.id());
  });
  return ids;
}

/// Waits for the end of a program that has already been sent SIGTERM.
void await_end(const Process& program, std::chrono::steady_clock::time_point deadline) {
  for (std::vector<int> ids; !(ids = processes_of(program)).empty();
       std::this_thread::sleep_for(20ms)) {
    if (std::chrono::steady_clock::now() < deadline) continue;
    for (const int id : ids) ::kill(id, SIGKILL);
  }
}

/// Waits for a reader who is behind, unless `is_over` says that nobody should.
void pass_on(std::string_view bytes, const std::function<bool()>& is_over) {
  for (pollfd log{STDOUT_FILENO, POLLOUT, 0}; !bytes.empty();) {
    if (::poll(&log, 1, 500) > 0) {
      write_all(STDOUT_FILENO, bytes.substr(0, PIPE_BUF), "the log");  // So much never blocks.
      bytes.remove_prefix(std::min<std::size_t>(bytes.size(), PIPE_BUF));
    } else if (is_over()) {
      return;
    }
  }
}

/// Passes the output on until the process has ended, even if a child of it keeps the pipe open.
/// A child that is saving its work is heard out.
void relay_output(Task& task, Process& process, int output, const ChunkHandler& read_output) {
  std::array<char, 1 << 16> buffer{};
  for (bool has_ended = false;; has_ended = process.wait_for(0ms) && !task.stopping()) {
    pollfd source{output, POLLIN, 0};
    if (::poll(&source, 1, has_ended ? 0 : 100) <= 0) {
      if (has_ended) return;
      continue;
    }
    const std::string_view bytes(buffer.data(), read_some(output, buffer, "the command's output"));
    if (bytes.empty()) return;
    pass_on(bytes, [&] { return task.stopping() && process.wait_for(0ms); });
    read_output(bytes);
  }
}

ExitStatus accompany(Task& task, Process& process, std::future<ExitStatus>& ending,
                     Outputs& outputs, CommandReports& reports) {
  const auto end_of_grace = [&] { return std::chrono::steady_clock::now() + task.grace(); };
  while (ending.wait_for(50ms) == std::future_status::timeout && !task.stopping()) {
    reports.watch([&] { return processes_of(process); });
    if (outputs.is_save_due()) outputs.try_to_save(processes_of(process));
  }
  if (task.stopping()) {
    const auto deadline = end_of_grace();
    outputs.note_killed(true);
    outputs.try_to_save(processes_of(process));  // A scheduler may not wait out the grace.
    await_end(process, deadline);
  }
  try {
    const ExitStatus status = ending.get();
    reports.finish();
    return status;
  } catch (...) {
    for (const int id : processes_of(process)) ::kill(id, SIGTERM);
    await_end(process, end_of_grace());
    reports.finish();
    throw;
  }
}

bool are_output_and_errors_one_stream() {
  struct stat output{};
  struct stat errors{};
  return ::fstat(STDOUT_FILENO, &output) == 0 && ::fstat(STDERR_FILENO, &errors) == 0 &&
         output.st_dev == errors.st_dev && output.st_ino == errors.st_ino;
}

/// Turns a command step's inputs into the words of its command.
struct Spelling {
  std::vector<std::string> words;
  std::vector<Outputs::Place> outputs;

  void add(ArtifactStore& store, const Artifact& argument) {
    const Envelope envelope = store.envelope(argument);
    if (envelope.type.starts_with("output<")) {
      std::string name = fs::path(to_text(store, argument)).filename();
      words.push_back(store.new_folder() / name);
      if (envelope.type == type_tag<Output<Directory>>()) fs::create_directory(words.back());
      if (name.empty() || std::ranges::count(outputs, name, &Outputs::Place::name) > 0)
        name += std::to_string(outputs.size() + 1);
      outputs.push_back({name, words.back()});
    } else if (envelope.type == type_tag<File>() || envelope.type == type_tag<Directory>()) {
      words.push_back(detail::OnDisk(store, argument).path());
    } else if (element_type(envelope.type)) {
      for (const Artifact& element : split_list(store, argument)) add(store, element);
    } else if (envelope.format == formats::value) {
      words.push_back(to_text(store, argument));
    } else {
      words.push_back(store.new_folder() / (envelope.type + "." + envelope.format));
      export_artifact(store, argument, words.back());
    }
  }
};

}  // namespace

void run_program(Task& task, Command command, Outputs& outputs, const ChunkHandler& read_output,
                 bool reads_errors) {
  const std::string name = one_line(command.arguments.at(0), 60);
  for (std::string& word : command.arguments) word = task.store().secrets().with_values(word);
  command.environment.insert({{"FLOWRUN_RUN", task.run()},
                              {"FLOWRUN_TASK", task.name()},
                              {"FLOWRUN_ATTEMPT", std::to_string(task.attempt())},
                              // Cut to what every random number library accepts.
                              {"FLOWRUN_SEED", std::to_string(task.seed() % (1U << 31))},
                              {"FLOWRUN_SCRATCH", task.scratch()},
                              {"PYTHONUNBUFFERED", variable("PYTHONUNBUFFERED").value_or("1")},
                              {forker_variable, std::nullopt}});
  const bool is_trial = static_cast<bool>(read_output);
  CommandReports reports(task, is_trial, command, outputs.paths());
  const auto take_output = [&](std::string_view bytes) {
    reports.take_output(bytes);
    if (is_trial && !task.stopping()) read_output(bytes);
  };
  // Under `flowrun debug`, a command keeps the terminal.
  const bool is_relayed = is_trial || ::isatty(STDOUT_FILENO) == 0;
  Pipe output = is_relayed ? make_pipe() : Pipe();
  if (is_relayed) command.descriptors[STDOUT_FILENO] = output.write_end.get();
  // One pipe keeps the order of writing.
  if (is_trial ? reads_errors : is_relayed && are_output_and_errors_one_stream())
    command.descriptors[STDERR_FILENO] = output.write_end.get();
  const std::uint64_t kills_before = out_of_memory_kills();

  task.stopping();  // From here on, the worker outlives SIGTERM.
  Process process(command);
  output.write_end.close();
  reports.watch([&] { return std::vector{process.id()}; });
  if (task.stopping()) process.send_signal(SIGTERM);  // It may have missed the first SIGTERM.
  auto ending = std::async(std::launch::async, [&] {
    if (is_relayed) relay_output(task, process, output.read_end.get(), take_output);
    return process.wait();
  });
  const ExitStatus status = accompany(task, process, ending, outputs, reports);
  outputs.note_killed(status.signal != 0 || status.code > 128);  // A shell adds 128 to a signal.
  if (status.ok() && !task.stopping()) return;
  Failure failure = failure_of(status, kills_before);
  failure.cause = fmt::format("ran {}, which {}", name, failure.cause);
  throw StepFailed(failure);
}

std::vector<Artifact> detail::run_command(Task& task, std::span<const Artifact> arguments,
                                          std::span<const SaveOutput> savers) {
  Spelling spelling;
  for (const Artifact& argument : arguments) spelling.add(task.store(), argument);
  if (spelling.words.empty()) throw Error("the command is empty");
  Outputs outputs(task, spelling.outputs);
  run_program(task, {.arguments = spelling.words}, outputs);
  std::vector<Artifact> results;
  if (task.rank() > 0) return results;
  task.store().step_has_ended();
  for (const SaveOutput save : savers) {
    const fs::path& path = spelling.outputs.at(results.size()).path;
    if (!fs::exists(path)) {
      throw Error(fmt::format("{} did not write its output {}", spelling.words[0],
                              path.filename().native()));
    }
    results.push_back(save(task.store(), path));
  }
  return results;
}

void detail::read_json_file(const fs::path& path, const Take& take) try {
  read_cbor(to_cbor(parse_json(read_file(path))), take);
} catch (const std::exception& error) {
  throw Error(fmt::format("cannot read the output {}: {}", path.filename().native(), error.what()));
}

}  // namespace flowrun
