cmake_minimum_required(VERSION 3.25)
project(flowrun VERSION 0.2.0 LANGUAGES C CXX)

option(FLOWRUN_TORCH "Build the training library and the flows that use it" ON)
option(FLOWRUN_TESTS "Build the tests, unless flowrun is part of another project" ON)

include(cmake/Compiler.cmake)
include(cmake/Fingerprints.cmake)
include(cmake/Flows.cmake)
include(cmake/Libraries.cmake)

add_subdirectory(support)
add_subdirectory(artifacts)
add_subdirectory(engine)
if(FLOWRUN_TORCH)
  add_subdirectory(steps)
endif()

# Another project gets only the targets named flowrun*, and so keeps every other name for its own.
if(NOT PROJECT_IS_TOP_LEVEL)
  add_subdirectory(cli)
  return()
endif()

if(FLOWRUN_TORCH)
  add_subdirectory(flows)
endif()
add_subdirectory(examples)
add_subdirectory(cli)
add_subdirectory(packaging)

if(FLOWRUN_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(benchmarks)
endif()
