# What the tests of the command line run.

foreach(flow edits ordeal probe restarts1 restarts100 shapes)
  string(REGEX MATCH "^([a-z]+)([0-9]*)$" parts ${flow})
  add_executable(${flow} ${CMAKE_MATCH_1}.cpp)
  target_compile_definitions(${flow} PRIVATE GAIN=${CMAKE_MATCH_2})
  target_include_directories(${flow} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${flow} PRIVATE flowrun::flow)
  target_compile_options(${flow} PRIVATE -O0)
  set_target_properties(${flow} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin FLOWRUN_PLAIN_BUILD OFF)
endforeach()

add_library(nvml_stand_in SHARED nvml_stand_in.cpp)
set_target_properties(nvml_stand_in PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1)
flowrun_keep_unsanitized(nvml_stand_in)
