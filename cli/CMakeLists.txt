find_package(CLI11 REQUIRED)

# Reading what users type. The built-in flows need it too.
add_library(flowrun_typed STATIC running/parameter_text.cpp running/search_space.cpp)
target_include_directories(flowrun_typed PUBLIC . ${PROJECT_SOURCE_DIR}/engine)
target_link_libraries(flowrun_typed PUBLIC flowrun::flow)
flowrun_use_common_headers(flowrun_typed)

add_library(flowrun_cli STATIC
  command_line.cpp console.cpp syntax.cpp
  commands/cancel.cpp commands/check.cpp commands/debug.cpp commands/doctor.cpp commands/env.cpp
  commands/exec.cpp commands/flows.cpp commands/notebook.cpp
  commands/get.cpp commands/gpus.cpp commands/graph.cpp commands/logs.cpp commands/new.cpp
  commands/resume.cpp commands/run.cpp commands/runs.cpp commands/show.cpp commands/sweep.cpp
  commands/tensorboard.cpp commands/trials.cpp
  commands/export.cpp commands/import.cpp
  inspecting/browser.cpp inspecting/run_json.cpp inspecting/run_text.cpp inspecting/trial_table.cpp
  running/build.cpp running/provisions.cpp running/shipping.cpp running/tunnel.cpp running/mirror.cpp
  running/detachment.cpp running/display.cpp running/flow_arguments.cpp running/flow_source.cpp
  running/given_command.cpp running/interrupts.cpp running/launch.cpp running/output_relay.cpp
  running/parameter_file.cpp running/parameters.cpp running/progress_meter.cpp
  running/run_options.cpp running/single_file.cpp running/summary.cpp
  commands/diff.cpp commands/tag.cpp completing/addresses.cpp completing/candidates.cpp
  inspecting/parameter_conditions.cpp inspecting/run_diff.cpp inspecting/run_selection.cpp
  running/git_state.cpp running/job_options.cpp running/command_job.cpp running/secrets.cpp
  running/write_back.cpp)
target_link_libraries(flowrun_cli PUBLIC flowrun_typed flowrun::engine flowrun::formats)
target_link_libraries(flowrun_cli PRIVATE CLI11::CLI11 tomlplusplus::tomlplusplus)
target_link_libraries(flowrun_cli PRIVATE flowrun_run_archives)
flowrun_use_common_headers(flowrun_cli)

add_subdirectory(web)

add_executable(flowrun main.cpp commands/completion.cpp commands/machines.cpp
  commands/report.cpp commands/ui.cpp
  commands/du.cpp commands/gc.cpp commands/rm.cpp commands/verify.cpp)
add_executable(flowrun::flowrun ALIAS flowrun)
target_link_libraries(flowrun PRIVATE flowrun_cli flowrun_upkeep)
target_compile_definitions(flowrun PRIVATE FLOWRUN_VERSION="${PROJECT_VERSION}")
set_target_properties(flowrun PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
flowrun_use_common_headers(flowrun)
add_dependencies(flowrun flowrun-agent flowrun-s3)

foreach(flow exec sweep)
  add_executable(flowrun-${flow} built_in/${flow}.cpp)
  target_link_libraries(flowrun-${flow} PRIVATE flowrun_typed)
  set_target_properties(flowrun-${flow} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  flowrun_use_common_headers(flowrun-${flow})
  add_dependencies(flowrun flowrun-${flow})
endforeach()

include(Share.cmake)
