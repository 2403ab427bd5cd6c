flowrun_add_engine_test(cli_test
  examples_test.cpp exec_test.cpp failures_test.cpp gpus_test.cpp inspecting_test.cpp
  launcher_test.cpp lifetime_test.cpp output_test.cpp parameters_test.cpp resources_test.cpp
  resume_test.cpp script_reports_test.cpp secrets_test.cpp shapes_test.cpp studies_test.cpp sweep_test.cpp writing_flows_test.cpp
  LIBRARIES rapidcheck)
target_compile_definitions(cli_test PRIVATE
  CHECKOUT="${PROJECT_SOURCE_DIR}" NVML_STAND_IN_FOLDER="$<TARGET_FILE_DIR:nvml_stand_in>")

get_property(flows GLOBAL PROPERTY FLOWRUN_FLOW_TARGETS)
add_dependencies(cli_test flowrun probe shapes nvml_stand_in ${flows})

flowrun_add_engine_test(edits_test
  edited_flows_test.cpp edited_scripts_test.cpp older_code_test.cpp
  LIBRARIES flowrun_runtime SLOW Many/* EditedMainJob.*)
target_compile_definitions(edits_test PRIVATE CHECKOUT="${PROJECT_SOURCE_DIR}")
add_dependencies(edits_test flowrun probe restarts1 restarts100)

add_executable(tensor_flow tensor_flow.cpp)
target_link_libraries(tensor_flow PRIVATE flowrun::flow flowrun::formats)
target_compile_options(tensor_flow PRIVATE -O0)
set_target_properties(tensor_flow PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

flowrun_add_engine_test(clients_test clients_test.cpp comparing_test.cpp completion_test.cpp
  LIBRARIES flowrun::client)
target_compile_definitions(clients_test PRIVATE CHECKOUT="${PROJECT_SOURCE_DIR}")
add_dependencies(clients_test flowrun probe read_store tensor_flow
  checkpoints diamond fanout inputs parameters pareto subflows survivors tuning)
