// grow_store RUNS TASKS
//
// Makes a large store far sooner than running it would. The newest run must be one of `fanout`. It
// is copied RUNS times without tasks, and once more with TASKS tasks of the step `square`.

#include <iostream>

#include <flowrun/artifacts/values.hpp>

#include "store/catalog.hpp"
#include "store/store_folder.hpp"

namespace flowrun::testing {
namespace {

constexpr int workers = 8;
constexpr double task_seconds = 0.5;

void add_tasks(Catalog& catalog, ArtifactStore& store, const RunRecord& run, TaskRecord task,
               std::int64_t count) {
  catalog.transaction([&] {
    for (std::int64_t i = 0; i < count; ++i) {
      const bool fails = i % 1000 == 999;
      task.location = task.origin = {run.id, i};
      task.name = "square." + std::to_string(i);
      task.status = fails ? Status::failed : Status::succeeded;
      task.items = task.inputs = {save_artifact(store, i)};
      task.artifacts = {{"square", save_artifact(store, i * i)}};
      catalog.save(task);

      const std::int64_t round = i / workers;
      const double started = run.started + task_seconds * static_cast<double>(round);
      AttemptRecord attempt{task.location,           1,       "local",
                            {std::to_string(i % 2)}, started, started + 0.9 * task_seconds};
      if (fails) attempt.failure = Failure{.cause = "threw: as planned"};
      catalog.save(attempt);
    }
  });
}

void grow(int runs, std::int64_t tasks) {
  const StoreFolder folder = StoreFolder::locate();
  ArtifactStore store(BlobStore(folder.blobs()), folder.scratch());
  Catalog catalog(folder.catalog());
  RunRecord run = catalog.runs("fanout", 1).at(0);
  const TaskRecord model = catalog.find_task(run, "square.0").value();
  RunInputs inputs = catalog.inputs_of(run.id);

  for (int i = 0; i <= runs; ++i) {
    inputs.parameters.at("width").value = save_artifact(store, i);
    run.tags = {"batch-" + std::to_string(i / 100)};
    run.status = i % 10 == 0 || i == runs ? Status::failed : Status::succeeded;
    if (i == runs) run.finished = run.started + task_seconds * static_cast<double>(tasks) / workers;
    catalog.create_run(run, inputs);
    catalog.finish_run(run);
  }
  add_tasks(catalog, store, run, model, tasks);
  const fs::path log = folder.log({run.id, 0}, 1);
  fs::create_directories(log.parent_path());
  std::cout << run.name() << "\n" << log.native() << "\n";
}

}  // namespace
}  // namespace flowrun::testing

int main(int argc, char** argv) try {
  if (argc != 3) throw flowrun::UsageError("usage: grow_store RUNS TASKS");
  flowrun::testing::grow(std::stoi(argv[1]), std::stoll(argv[2]));
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
