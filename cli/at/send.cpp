// `--at`, on the user's machine.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <flowrun/artifacts/file.hpp>
#include <flowrun/artifacts/values.hpp>
#include <flowrun/support/loopback.hpp>

#include "at/at.hpp"
#include "at/host_session.hpp"
#include "commands/commands.hpp"
#include "commands/table.hpp"
#include "execution/environments.hpp"
#include "model/options.hpp"
#include "running/run_options.hpp"
#include "running/signals.hpp"
#include "runtime/commands/given_command.hpp"
#include "runtime/programs.hpp"
#include "runtime/python.hpp"
#include "runtime/secrets.hpp"

namespace flowrun::cli::at {
namespace {

using Words = std::vector<std::string>;

bool is_among(const std::string& word, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, word) > 0;
}

/// A flowrun command as it was typed. Only what comes before `--` is flowrun's own.
class Typed {
 public:
  explicit Typed(Arguments words) : words_(words.begin(), words.end()) {}

  const Words& words() const { return words_; }
  std::span<std::string> own() { return {words_.begin(), std::ranges::find(words_, "--")}; }
  bool has(std::string_view flag) { return std::ranges::count(own(), flag) > 0; }
  void add(const Words& more) {
    words_.insert(words_.begin() + std::ssize(own()), more.begin(), more.end());
  }
  bool take_flag(const std::string& flag) {
    const auto found = std::ranges::find(words_, flag);
    return has(flag) && (words_.erase(found), true);
  }

  void take_option(std::string_view spelling) {
    for (std::size_t i = own().size(); i-- > 0;) {
      if (words_[i].substr(0, words_[i].find('=')) != spelling) continue;
      const auto word = words_.begin() + static_cast<std::ptrdiff_t>(i);
      words_.erase(word, word + (*word == spelling && i + 1 < own().size() ? 2 : 1));
    }
  }

  Words values(std::initializer_list<std::string_view> spellings) {
    Words values;
    for (std::size_t i = 0; i < own().size(); ++i) {
      const std::size_t equals = words_[i].find('=');
      if (!is_among(words_[i].substr(0, equals), spellings)) continue;
      if (equals != std::string::npos) values.push_back(words_[i].substr(equals + 1));
      if (equals == std::string::npos && i + 1 < own().size()) values.push_back(words_[++i]);
    }
    return values;
  }

  /// The first word after the command that is no option of a run: the flow, or the run.
  std::string target() {
    CommandLine line("", "");
    RunOptions options;
    options.declare_for_flow(line);
    line.flag("--strict", options.strict, "");
    return sort_arguments(own().subspan(1), line).target.value_or("");
  }

  std::string for_shell() const {
    std::string line = R"("$flowrun")";
    for (const std::string& word : words_) line += " " + shell_quoted(word);
    return line;
  }

 private:
  Words words_;
};

class Sender {
 public:
  Sender(const Backend& executor, const SettingsFile& settings, Typed typed)
      : executor_(&executor), typed_(std::move(typed)), host_(executor, settings) {}

  int run() {
    const std::string command = typed_.words()[0];
    if (command == "resume") return resume();
    if (is_among(command, {"run", "exec", "sweep", "check", "graph", "import"}))
      return launch(command);
    const Words output = typed_.values({"-o", "--output"});
    if (output.empty() ? command == "report" : output.back() != "-")
      return bring_back(output.empty() ? "." : output.back());
    if (command == "schedule")
      throw UsageError(
          "--at does not reach schedules; log in to the host, and run the command there");
    if (is_among(command, {"ui", "tensorboard"})) return forward_port();
    return status_of(host_.run({"exec " + typed_.for_shell()}));
  }

 private:
  int status_of(std::optional<int> status) const {
    if (status || interrupt_count() > 0) return status.value_or(interrupted_status);
    throw Error("lost the connection to " + executor_->name);
  }

  int forward_port() {
    const Words given = typed_.values({"--port"});
    const ReservedPort near;
    const int asked = given.empty() ? 0 : parse_number<int>(given.back()).value_or(0);
    const int here = asked > 0 ? asked : near.number();
    const int there = executor_->hosts.at(0).empty() ? here : free_port();
    typed_.take_option("--port");
    typed_.add({"--port", std::to_string(there)});
    if (typed_.words()[0] != "ui")
      tell(fmt::format("flowrun: on this machine, open http://127.0.0.1:{}\n", here));
    std::string link;
    const auto print_link = [&](std::string_view bytes) {
      if (!link.append(bytes).ends_with('\n')) return;
      const std::string far = fmt::format(":{}/", there);
      if (const std::size_t at = link.find(far); at != std::string::npos)
        link.replace(at, far.size(), fmt::format(":{}/", here));
      print(std::exchange(link, ""));
    };
    return status_of(host_.run({.script = "exec " + typed_.for_shell(),
                                .output = print_link,
                                .tunnel = fmt::format("127.0.0.1:{}:127.0.0.1:{}", here, there)}));
  }

  /// Has the command write into a folder on the host, and moves what it wrote to `target`.
  int bring_back(const fs::path& target) {
    const bool is_folder = fs::is_directory(target);
    const fs::path beside = is_folder ? target : fs::absolute(target).parent_path();
    if (!fs::is_directory(beside)) throw UsageError("there is no folder " + beside.native());
    if (!is_folder && fs::exists(target) && !fs::is_regular_file(fs::symlink_status(target)))
      throw UsageError(target.native() + " is no plain file; use -o - and redirect the output");
    const std::string name = is_folder ? "." : "./" + target.filename().native();
    typed_.take_option("-o");
    typed_.take_option("--output");
    typed_.add({"--output", name});

    const TemporaryFolder arrived(beside);
    Pipe archive = make_pipe();
    Process tar({.arguments = {"tar", "-x", "--no-same-owner", "-f", "-", "-C", arrived.path()},
                 .descriptors = {{0, archive.read_end.get()}}});
    archive.read_end.close();
    const int status = status_of(host_.run(
        {.script = fmt::format(
             R"sh(mkdir -p scratch && made=$(mktemp -d "$PWD/scratch/XXXXXX") && cd "$made" || exit
trap 'rm -rf "$made"' EXIT
{} >&2 && tar -c -f - .)sh",
             typed_.for_shell()),
         .output = [&](std::string_view bytes) {
           write_all(archive.write_end.get(), bytes, "tar");
         }}));
    if (status != 0) return status;
    archive.write_end.close();
    if (!tar.wait().ok()) throw Error("cannot write " + target.native());

    const std::vector<fs::path> made(fs::directory_iterator(arrived.path()), {});
    const auto is_in_the_way = [&](const fs::path& each) {
      return fs::exists(beside / each.filename());
    };
    if (is_folder && typed_.words()[0] != "report" && std::ranges::any_of(made, is_in_the_way))
      throw UsageError(target.native() + " is in the way; name a new or empty folder");
    for (const fs::path& each : made) fs::rename(each, beside / each.filename());
    return 0;
  }

  int launch(const std::string& command) {
    Origin origin{.launch = "launches/" + random_name(16),
                  .machine = Owner::this_process().host,
                  .folder = fs::current_path(),
                  .upload_limit = default_upload_limit};
    if (is_among(command, {"run", "check", "graph"})) {
      const std::string flow = typed_.target();
      if (flow.empty()) throw UsageError("name a flow");
      const FlowSource source = find_flow(flow);
      *std::ranges::find(typed_.own().subspan(1), flow) = flow_placeholder;
      send_code(origin, &source);
    } else {
      send_code(origin, nullptr);
    }
    return start(origin, is_among(command, {"run", "exec", "sweep"}));
  }

  int resume() {
    std::string answer;
    const std::string address = typed_.target();
    const int status = status_of(host_.run(
        {.script = fmt::format(R"(exec "$flowrun" {} origin {})", host_flag, shell_quoted(address)),
         .output = [&](std::string_view bytes) { answer += bytes; }}));
    if (status != 0) return status;
    auto [run, origin] = decode<std::pair<std::string, Origin>>(answer);
    if (address.empty()) typed_.add({run});
    if (!typed_.values({"--flow", "--files"}).empty())
      throw UsageError("with --at, a run is resumed from the folder that it was started in");

    const fs::path file = python::file_in(origin.flow).value_or(origin.flow);
    if (origin.machine != Owner::this_process().host || !fs::is_directory(origin.folder) ||
        (file.is_absolute() && !fs::exists(file))) {
      tell(fmt::format("{} was started in {} on {}, so its code is used as it was last sent.\n",
                       run, origin.folder, origin.machine));
    } else if (origin.flow.empty()) {
      send_code(origin, nullptr);
    } else {
      const FlowSource source = find_flow(origin.flow);
      send_code(origin, &source);
    }
    return start(origin, true);
  }

  /// `source` is null for a command.
  void send_code(Origin& origin, const FlowSource* source) {
    const fs::path folder = origin.folder;
    Words inputs = typed_.values({"--input"});
    if (source || typed_.words()[0] == "import") {
      // A file that a parameter names goes along even if it is ignored.
      inputs.clear();
      for (const std::string& word : typed_.own()) {
        const fs::path named = fs::path(word.substr(word.find('=') + 1)).lexically_normal();
        std::error_code too_long;
        if (named.is_relative() && fs::exists(folder / named, too_long) && !named.empty() &&
            *named.begin() != "." && *named.begin() != "..")
          inputs.push_back(named);
      }
    }
    std::erase_if(origin.inputs,
                  [&](const std::string& input) { return !fs::exists(folder / input); });
    for (const std::string& input : inputs) origin.inputs.push_back(checked_input(folder, input));
    for (const std::string& size : typed_.values({"--max-upload"}))
      origin.upload_limit = parse_size(size);
    if (source) typed_.take_option("--max-upload");

    hosts::Unpack request{.folder = {}, .path = origin.launch + "/files" + origin.folder};
    if (source) {
      add_flow(*source, origin, request);
    } else if (const auto active = active_environment_folder();
               active && typed_.words()[0] != "import" && typed_.values({"--env"}).empty()) {
      request.recipes.push_back(recipe_of_environment(*active));
    }
    for (const std::string& recipe : request.recipes) {
      origin.environment = "environments/" + environment_id(recipe);
      if (!host_.has_environment(recipe))
        tell(fmt::format("flowrun: installing this environment at {} (only needed once)\n",
                         executor_->name));
    }
    ArtifactStore& store = host_.artifacts();
    store.mask(secrets_for(origin, true), [](const std::string&, const std::string&) {});
    request.folder = typed_.has("--no-upload")
                         ? save_folder(store, {}, {})
                         : store_working_files(store, folder, origin.inputs, origin.upload_limit);
    host_.unpack(request);
  }

  void add_flow(const FlowSource& source, Origin& origin, hosts::Unpack& request) {
    origin.flow = source.reference;
    Plan plan;
    try {
      plan = checked_plan(source);
      for (const std::string& text : typed_.values({"--with"})) apply(Override::parse(text), plan);
    } catch (const UsageError&) {  // NOLINT(bugprone-empty-catch): the host reports it, if it holds
                                   // there
    }
    fs::path file = source.executable;
    const bool is_python = python::is_bundle(file);
    for (Plan::Node step : plan.nodes) {
      std::ranges::copy(step.options.secrets, std::back_inserter(origin.secrets));
      step.options.executor = executor_->name;
      if (step.options.gpus > 0 && !is_python && !executor_->allow_cpu && file == source.executable)
        file = executable_for_gpus(step, source);
    }
    if (is_python) {
      file = host_.store().scratch() / "program";
      request.recipes.push_back(python::ship(source.executable, file));
      refuse_secrets_in(file);
    }
    const Digest code = host_.store().snapshot(file);
    const Program& program = request.programs.emplace_back(
        Program{{host_.store().program(code)},
                code,
                is_python ? request.recipes[0] : recipe_for_libraries(libraries_of(file))});
    origin.program = hosts::HostFolder{""}.file_of(program);
  }

  /// Those that the run's steps ask for and, to keep them out of files, the user's credentials too.
  Secrets secrets_for(Origin& origin, bool with_credentials) {
    Words names = typed_.values({"--secret"});
    for (const std::string& text : typed_.values({"--with"})) {
      if (const Override change = Override::parse(text); change.key == "secret")
        names.push_back(change.value);
    }
    std::ranges::copy(origin.secrets, std::back_inserter(names));
    const std::set<std::string> each_once(names.begin(), names.end());
    origin.secrets = {each_once.begin(), each_once.end()};
    Secrets secrets = Secrets::from_variables(origin.secrets);
    for (const auto& [name, value] : secrets_of({}).values) {
      const auto holds_it = [&](const std::string& word) {
        return Secrets{{{name, value}}}.found_in(word).has_value();
      };
      const bool is_typed = std::ranges::any_of(typed_.words(), holds_it);
      if (is_typed) origin.secrets.push_back(name);
      if (with_credentials || is_typed) secrets.values.emplace(name, value);
    }
    return secrets;
  }

  int start(Origin& origin, bool is_run) {
    auto variables = secrets_for(origin, false).values;
    const bool detach = typed_.take_flag("--detach");
    const Order order{executor_->name, typed_.words(), origin,
                      is_run && !typed_.has("--dry-run") && !typed_.has("--help"), detach};
    variables[order_variable] = order.as_variable();
    const std::optional<int> status =
        host_.run({fmt::format(R"(exec "$flowrun" {} start)", host_flag), variables});
    if (status || !order.runs) return status_of(status);
    tell(fmt::format("\nflowrun: {}, but a run that has started goes on at {}. See: {}\n",
                     interrupt_count() > 0 ? "no longer watching" : "the connection is lost",
                     executor_->name, command_to_type("--at " + executor_->name + " runs")));
    return interrupt_count() > 0 ? interrupted_status : 1;
  }

  const Backend* executor_;
  Typed typed_;
  HostSession host_;
};

}  // namespace

int send(Arguments arguments) {
  if (arguments.size() < 2 || arguments[0].starts_with('-'))
    throw UsageError("--at takes an executor and a command, as in: flowrun --at cluster runs");
  const SettingsFile settings = SettingsFile::find();
  const Config config = Config::load(settings);
  const Backend& executor = config.host_of_store(arguments[0]);

  Words words(arguments.begin() + 1, arguments.end());
  const auto entry = std::ranges::find(all_commands(), words[0], &CommandEntry::name);
  if (entry == all_commands().end() && names_flow(words[0])) words.insert(words.begin(), "run");
  if (is_among(words[0], {"completion", "debug", "env", "flows", "new", "notebook", "--at"}))
    throw UsageError(fmt::format("{} works only on this machine, without --at", words[0]));
  if (is_among(words[0], {"ui", "report"})) Build::own().make("flowrun-web");
  return Sender(executor, settings, Typed(words)).run();
}

}  // namespace flowrun::cli::at
