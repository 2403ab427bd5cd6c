flowrun_add_test(steps_test
  checkpoint_test.cpp evaluation_test.cpp loader_test.cpp model_test.cpp pytorch_test.cpp
  real_data_test.cpp tensor_test.cpp training_test.cpp
  LIBRARIES flowrun::steps)
# One translation unit, so that libtorch's headers are read once.
set_target_properties(steps_test PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_definitions(steps_test PRIVATE STEPS_TEST_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")

add_subdirectory(../gpu ../gpu)
