flowrun_add_engine_test(cli_test
  examples_test.cpp exec_test.cpp failures_test.cpp gpus_test.cpp inspecting_test.cpp
  launcher_test.cpp lifetime_test.cpp output_test.cpp parameters_test.cpp resources_test.cpp
  resume_test.cpp shapes_test.cpp studies_test.cpp sweep_test.cpp writing_flows_test.cpp
  LIBRARIES rapidcheck)
target_compile_definitions(cli_test PRIVATE
  CHECKOUT="${PROJECT_SOURCE_DIR}" NVML_STAND_IN_FOLDER="$<TARGET_FILE_DIR:nvml_stand_in>")

get_property(flows GLOBAL PROPERTY FLOWRUN_FLOW_TARGETS)
add_dependencies(cli_test flowrun probe shapes nvml_stand_in ${flows})
