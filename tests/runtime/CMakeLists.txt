flowrun_add_engine_test(runtime_test coordinator_test.cpp requests_test.cpp stalls_test.cpp
  LIBRARIES flowrun_runtime flowrun::flow)
# The runtime looks for flowrun's other programs beside the one that calls it.
set_target_properties(runtime_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_dependencies(runtime_test flowrun fanout probe)
