find_package(CLI11 REQUIRED)
find_package(tomlplusplus REQUIRED)

add_library(flowrun_cli STATIC
  command_line.cpp console.cpp
  commands/cancel.cpp commands/check.cpp commands/debug.cpp commands/exec.cpp commands/flows.cpp
  commands/get.cpp commands/gpus.cpp commands/graph.cpp commands/logs.cpp commands/new.cpp
  commands/resume.cpp commands/run.cpp commands/runs.cpp commands/show.cpp commands/tensorboard.cpp
  inspecting/browser.cpp inspecting/run_json.cpp inspecting/run_text.cpp
  running/detachment.cpp running/display.cpp running/exec_flow.cpp running/flow_arguments.cpp
  running/flow_source.cpp running/interrupts.cpp running/launch.cpp running/output_relay.cpp
  running/parameter_file.cpp running/parameter_text.cpp running/parameters.cpp
  running/progress_meter.cpp running/run_options.cpp running/single_file.cpp running/summary.cpp)
target_include_directories(flowrun_cli PUBLIC .)
target_link_libraries(flowrun_cli PUBLIC flowrun::engine flowrun::formats)
target_link_libraries(flowrun_cli PRIVATE CLI11::CLI11 tomlplusplus::tomlplusplus)
flowrun_use_common_headers(flowrun_cli)

add_executable(flowrun main.cpp)
target_link_libraries(flowrun PRIVATE flowrun_cli)
set_target_properties(flowrun PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
flowrun_use_common_headers(flowrun)

include(Share.cmake)
