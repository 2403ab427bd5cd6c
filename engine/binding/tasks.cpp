#include <flowrun/trial.hpp>

#include "binding.hpp"

namespace flowrun::binding {
namespace {

Trial* trial = nullptr;

Document suggest(Arguments given) {
  const Scalar value =
      trial->suggest(given.at("name"), decode<Domain>(to_cbor(given.at("domain"))));
  return std::visit([](const auto& held) { return Document(held); }, value);
}

Document facts(Arguments /*none*/) {
  return {{"run", trial->run()},
          {"name", trial->name()},
          {"attempt", trial->attempt()},
          {"seed", trial->seed()},
          {"cpus", trial->cpus()},
          {"rank", trial->rank()},
          {"nodes", trial->nodes()},
          {"gpus", trial->gpus()},
          {"device", trial->device()},
          {"requires_gpu", trial->requires_gpu()},
          {"grace", Seconds(trial->grace()).count()}};
}

std::optional<std::int64_t> step_in(Arguments given) {
  const Document& step = given.at("step");
  return step.is_null() ? std::nullopt : std::optional(step.get<std::int64_t>());
}

/// Makes an operation of a function that gives nothing.
auto without_answer(void (*act)(Arguments)) {
  return [act](Arguments given) {
    act(given);
    return Document();
  };
}

}  // namespace

void set_current_task(Task& current) {
  trial = &dynamic_cast<Trial&>(current);
  set_current_store(current.store());
}

Operations task_operations() {
  return {{"facts", facts},
          {"suggest", suggest},
          {"stopping", [](Arguments) { return trial->stopping(); }},
          {"should_prune", [](Arguments) { return trial->should_prune(); }},
          {"scratch", [](Arguments) { return trial->scratch(); }},
          {"metric", without_answer([](Arguments given) {
             trial->metric(given.at("name"), given.at("value"), step_in(given));
           })},
          {"report", without_answer([](Arguments given) {
             trial->report(given.at("scores").get<std::vector<double>>(), step_in(given));
           })},
          {"progress", without_answer([](Arguments given) {
             trial->progress(given.at("done"), given.at("total"),
                             given.at("unit").get<std::string>());
           })},
          {"notice", without_answer([](Arguments given) { trial->notice(given.at("text")); })},
          {"keep", without_answer([](Arguments given) {
             trial->keep_artifact(given.at("name"), artifact_from(given.at("artifact")));
           })},
          {"step_has_ended", without_answer([](Arguments) { trial->store().step_has_ended(); })},
          {"saving_checkpoint", without_answer([](Arguments given) {
             thread_local std::optional<OwnerScope> owner;
             owner.reset();
             if (given.at("begins")) owner.emplace(trial->checkpoint_owner());
           })},
          {"checkpoint", without_answer([](Arguments given) {
             trial->checkpoint_artifact(artifact_from(given.at("artifact")));
           })},
          {"restore", [](Arguments) {
             const auto state = trial->restore_artifact();
             return state ? artifact_node(*state) : Document();
           }}};
}

}  // namespace flowrun::binding
