find_package(Boost REQUIRED CONFIG COMPONENTS serialization)
find_package(LibArchive REQUIRED)
find_package(spdlog REQUIRED)
find_package(SQLiteCpp REQUIRED)
find_package(tomlplusplus REQUIRED)

# What a flow's executable links: wiring, and the worker's side of a run.
add_library(flowrun_flow STATIC
  code/code.cpp code/libraries.cpp code/pieces.cpp code/step_code.cpp code/symbols.cpp
  flow/main.cpp flow/plan_builder.cpp flow/remote_calls.cpp
  plan/plan_text.cpp plan/structure.cpp
  tuning/domain.cpp tuning/trial.cpp
  worker/command.cpp worker/descendants.cpp worker/outputs.cpp worker/program.cpp
  worker/protocol.cpp worker/server.cpp worker/socket.cpp worker/supervisor.cpp worker/worker.cpp)
flowrun_publish(flow)
target_include_directories(flowrun_flow PRIVATE .)
target_link_libraries(flowrun_flow PUBLIC flowrun::artifacts PRIVATE Boost::serialization ${CMAKE_DL_LIBS})
flowrun_require_flow_options(flowrun_flow)
flowrun_use_common_headers(flowrun_flow)
# By itself, so that only programs that make such calls link it.
set_source_files_properties(flow/remote_calls.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# Symbols are looked up once in the fork server, rather than again in every worker.
target_link_options(flowrun_flow INTERFACE "LINKER:-z,now")
# When installed, and on another host, a program is put beside its libraries.
target_link_options(flowrun_flow INTERFACE "LINKER:-rpath,$ORIGIN/../lib")

# The coordinator's side. It knows no C++ type of any flow.
add_library(flowrun_engine STATIC
  plan/drawing.cpp plan/graph.cpp plan/overrides.cpp plan/validate.cpp
  scheduler/blocks.cpp scheduler/dataflow.cpp scheduler/frames.cpp scheduler/scheduler.cpp
  scheduler/study_blocks.cpp scheduler/task_keys.cpp
  tuning/coverage.cpp tuning/parzen.cpp tuning/pruners.cpp tuning/samplers.cpp tuning/study.cpp
  catalog/catalog.cpp catalog/database.cpp catalog/owner.cpp catalog/records.cpp
  catalog/store_folder.cpp catalog/task_table.cpp
  catalog/blob_places.cpp
  conda/environments.cpp conda/recipes.cpp config/config.cpp config/routing.cpp
  executors/executors.cpp executors/flow_program.cpp executors/local_executor.cpp executors/machine.cpp
  executors/staged_program.cpp
  gpus/allocation.cpp gpus/discovery.cpp gpus/leases.cpp gpus/nvml.cpp
  run/attempt_log.cpp run/attempts.cpp run/coordinator.cpp run/diagnostics.cpp run/dry_run.cpp
  run/attempt_tracker.cpp run/open_tasks.cpp run/placement.cpp run/recorder.cpp run/reuse.cpp run/studies.cpp
  catalog/run_table.cpp client/address.cpp client/finder.cpp
  catalog/place_members.cpp catalog/store_users.cpp run/loss_check.cpp run/reach.cpp
  config/text_file.cpp code/command_files.cpp code/ignore_rules.cpp run/run_code.cpp
  catalog/code_table.cpp)
target_sources(flowrun_engine PRIVATE
  catalog/ledger.cpp config/cloud_keys.cpp executors/pools.cpp plan/rules.cpp)
add_library(flowrun::engine ALIAS flowrun_engine)
target_include_directories(flowrun_engine PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
target_link_libraries(flowrun_engine
  PUBLIC flowrun::flow
  PRIVATE Boost::headers spdlog::spdlog SQLiteCpp tomlplusplus::tomlplusplus ${CMAKE_DL_LIBS})
flowrun_use_common_headers(flowrun_engine)

# What a program that reads a store links.
add_library(flowrun_client STATIC client/client.cpp)
flowrun_publish(client)
target_link_libraries(flowrun_client PUBLIC flowrun::flow PRIVATE flowrun::engine)
flowrun_use_common_headers(flowrun_client)

# Export and import. Apart from the engine, so that the agent does not load libarchive.
add_library(flowrun_run_archives STATIC
  catalog/run_contents.cpp catalog/run_export.cpp catalog/run_import.cpp catalog/run_manifest.cpp
  catalog/run_rows.cpp catalog/tar.cpp)
target_link_libraries(flowrun_run_archives PUBLIC flowrun::engine PRIVATE LibArchive::LibArchive)
flowrun_use_common_headers(flowrun_run_archives)

add_subdirectory(upkeep)
add_subdirectory(remote)
add_subdirectory(cloud)
