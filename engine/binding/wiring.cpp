#include <flowrun/artifacts/inspect.hpp>

#include "binding.hpp"
#include "flow/worker.hpp"
#include "model/options.hpp"

namespace flowrun::binding {
namespace {

/// The one flow of this process.
struct Wiring {
  WiredFlow flow;
  std::unique_ptr<detail::Builder> builder = make_builder(flow);
  Role role;
};

Wiring& wiring() {
  static Wiring state;
  return state;
}
Plan& plan() { return wiring().flow.plan; }
detail::Builder& builder() { return *wiring().builder; }

/// The builder takes only C++'s own kind of place, so Python's is filled in afterwards.
Plan::Place place_in(Arguments given) { return {given.at("place").at(0), given.at("place").at(1)}; }

StepOptions options_in(Arguments given) {
  StepOptions options;
  for (const Document& option : given.at("options"))
    set_option(options, option.at(0), option.at(1));
  if (given.contains("recipe")) plan().environments[options.conda] = given.at("recipe");
  return options;
}

std::vector<Artifact> run_in_python(const std::string& step, Task& task,
                                    std::span<const Artifact> inputs) {
  set_current_task(task);
  Document nodes = Document::array();
  for (const Artifact& input : inputs) nodes.push_back(artifact_node(input));
  const Document ending = ask_python("run", {{"step", step}, {"inputs", nodes}});
  if (ending.contains("pruned")) throw Pruned();
  if (ending.contains("cause"))
    throw StepFailed(
        {ending.at("kind").get<Failure::Kind>(), ending.at("cause"), ending.at("code")});
  std::vector<Artifact> results;
  for (const Document& result : ending.at("results")) results.push_back(artifact_from(result));
  return results;
}

Artifact save_json_output(ArtifactStore& store, const fs::path& path) try {
  return save_document(store, parse_json(read_file(path)), std::string(any_type));
} catch (const UsageError& error) {
  throw Error("cannot read the output " + path.filename().native() + ": " + error.what());
}

/// A command's body is given the type of each of its outputs.
detail::StepBody body_in(Arguments given) {
  detail::StepBody body;
  body.runs_command = given.contains("command_outputs");
  if (!body.runs_command) {
    body.run = std::bind_front(run_in_python, given.at("name").get<std::string>());
    return body;
  }
  std::vector<detail::SaveOutput> savers;
  for (const Document& type : given.at("command_outputs")) {
    savers.push_back(save_json_output);
    if (type == type_tag<File>()) savers.back() = detail::save_output<File>;
    if (type == type_tag<Directory>()) savers.back() = detail::save_output<Directory>;
  }
  body.run = [savers](Task& task, std::span<const Artifact> words) {
    return detail::run_command(task, words, savers);
  };
  return body;
}

Document add_parameter(Arguments given) {
  detail::ParameterDeclaration declaration{
      .name = given.at("name"),
      .help = given.at("help"),
      .type = given.at("type"),
      .choices = given.at("choices"),
      .parse = [name = given.at("name")](std::string_view cbor) {
        return to_cbor(ask_python("parse", {{"name", name}, {"given", from_cbor(cbor)}}));
      }};
  if (given.contains("default"))
    declaration.encode_default = [&] { return to_cbor(given["default"]); };
  const ValueId value = builder().add_parameter(declaration, {});
  plan().parameters.back().place = place_in(given);
  return value;
}

/// Gives the node's id, its completion and its outputs.
Document finish_node(NodeId node, Arguments given) {
  for (const Document& type : given.at("types")) builder().add_output(node, type);
  builder().name_outputs(node, given.value("names", std::vector<std::string>()));
  return {node, builder().completion_of(node), plan().nodes[node].outputs};
}

Document add_step(Arguments given) {
  const NodeId step = builder().add_step(given.at("name"), options_in(given), given.at("inputs"),
                                         body_in(given), {});
  plan().nodes[step].place = place_in(given);
  return finish_node(step, given);
}

Document add_study(Arguments given) {
  detail::StepBody body = body_in(given);
  body.run = [run = body.run](Task& task, std::span<const Artifact> inputs) {
    return detail::with_parameters(dynamic_cast<Trial&>(task), run(task, inputs));
  };
  const NodeId block = builder().add_study(
      given.at("name"), options_in(given),
      {given.at("settings"), given.at("inputs"), given.at("trial_types")}, body, {});
  plan().nodes[block].place = plan().nodes.back().place = place_in(given);
  return finish_node(block, given);
}

Document add_block(Arguments given) {
  const NodeId block =
      builder().add_block(given.at("kind").get<NodeKind>(), given.at("inputs"), {});
  plan().nodes[block].place = place_in(given);
  return block;
}

/// Gives the body's argument, if it has one.
Document enter_body(Arguments given) {
  builder().enter_body(given.at("block"), given.contains("label")
                                              ? std::optional(to_cbor(given["label"]))
                                              : std::nullopt);
  return given.contains("argument") ? Document(builder().add_argument(given["argument"]))
                                    : Document();
}

/// A flow that could not be wired has a `mistake`, and then nothing else.
Document play_role(Arguments given) {
  WiredFlow& flow = wiring().flow;
  if (given.contains("mistake")) flow.plan = {.mistakes = {{place_in(given), given["mistake"]}}};
  flow.plan.flow = given.at("name");
  flow.plan.index_steps();
  flow.find_code = [](const WiredFlow&) {
    return from_frame<ProgramCode>(to_cbor(ask_python("describe")));
  };
  flow.after_fork = [](const EnvironmentChanges& changes) {
    Document variables = Document::object();
    for (const auto& [name, value] : changes)
      variables[name] = value ? Document(to_hex(*value)) : Document();
    ask_python("forked", {{"variables", variables}});
  };
  return play(wiring().role, flow);
}

}  // namespace

Operations wiring_operations() {
  return {{"take_role", [](Arguments) { return (wiring().role = Role::take()).name; }},
          {"parameter", add_parameter},
          {"constant",
           [](Arguments given) {
             return builder().add_constant(given.at("type"),
                                           [&] { return to_cbor(given.at("document")); }, {});
           }},
          {"timing",
           [](Arguments given) {
             plan().timing = decode<Timing>(to_cbor(given.at("timing")));
             return nullptr;
           }},
          {"step", add_step},
          {"study", add_study},
          {"block", add_block},
          {"enter", enter_body},
          {"leave",
           [](Arguments given) {
             builder().leave_body(given.at("results"));
             return nullptr;
           }},
          {"finish", [](Arguments given) { return finish_node(given.at("block"), given); }},
          {"after",
           [](Arguments given) {
             builder().run_after(given.at("node"), given.at("value"));
             return nullptr;
           }},
          {"play", play_role}};
}

}  // namespace flowrun::binding
