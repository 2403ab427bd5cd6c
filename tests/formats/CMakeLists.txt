flowrun_add_engine_test(formats_test
  export_test.cpp npy_test.cpp real_readers_test.cpp safetensors_test.cpp tensorboard_test.cpp
  LIBRARIES flowrun::formats)
target_compile_definitions(formats_test PRIVATE FORMATS_TESTS="${CMAKE_CURRENT_SOURCE_DIR}")
