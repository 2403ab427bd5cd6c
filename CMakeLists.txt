cmake_minimum_required(VERSION 3.25)
project(flowrun VERSION 0.1.0 LANGUAGES C CXX)

option(FLOWRUN_TORCH "Build the training library and the flows that use it" ON)
option(FLOWRUN_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})

include(cmake/Compiler.cmake)
include(cmake/Flows.cmake)

add_subdirectory(support)
add_subdirectory(artifacts)
add_subdirectory(formats)
add_subdirectory(engine)
if(FLOWRUN_TORCH)
  add_subdirectory(steps)
  add_subdirectory(flows)
endif()
add_subdirectory(examples)
add_subdirectory(cli)

if(FLOWRUN_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
