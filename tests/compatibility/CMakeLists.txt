# Each folder holds what one release wrote, and the flow that wrote it.

flowrun_add_engine_test(compatibility_test fixtures_test.cpp specification_test.cpp
  LIBRARIES flowrun_runtime)
target_compile_definitions(compatibility_test PRIVATE FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}")
add_dependencies(compatibility_test flowrun)

file(GLOB flows CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */flow.cpp)
foreach(flow IN LISTS flows)
  cmake_path(GET flow PARENT_PATH release)
  set(target keepsake-${release})
  add_executable(${target} ${flow})
  target_link_libraries(${target} PRIVATE flowrun::flow flowrun::formats)
  target_compile_options(${target} PRIVATE -O0)
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  add_dependencies(compatibility_test ${target})
endforeach()
