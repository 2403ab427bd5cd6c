# A user's project. The scripts beside this folder copy it out of the checkout, with its sources.

cmake_minimum_required(VERSION 3.28)
project(mine LANGUAGES C CXX)
# GCC's scan fails on a path that is not ASCII.
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

if(FLOWRUN_GIT)
  include(FetchContent)
  set(FLOWRUN_TORCH OFF)
  FetchContent_Declare(flowrun GIT_REPOSITORY ${FLOWRUN_GIT} GIT_TAG main EXCLUDE_FROM_ALL)
  FetchContent_MakeAvailable(flowrun)
else()
  find_package(flowrun 0.1 REQUIRED COMPONENTS ${FLOWRUN_COMPONENTS})
endif()

add_executable(my_fanout fanout.cpp)
target_link_libraries(my_fanout PRIVATE flowrun::flow)

# Giving a library another VALUE stands for an edit to it.
add_executable(gains gains.cpp)
target_link_libraries(gains PRIVATE flowrun::flow)
foreach(kind STATIC SHARED)
  string(TOLOWER ${kind}_gain name)
  set(${kind}_GAIN 1 CACHE STRING "")
  add_library(${name} ${kind} gain.cpp)
  target_compile_definitions(${name} PRIVATE NAME=${name} VALUE=${${kind}_GAIN})
  target_link_libraries(gains PRIVATE ${name})
endforeach()

add_executable(read_store read_store.cpp)
target_link_libraries(read_store PRIVATE flowrun::client)

if(TARGET flowrun::steps)
  add_executable(own_model own_model.cpp)
  target_link_libraries(own_model PRIVATE flowrun::steps)
endif()

add_custom_target(run COMMAND flowrun::flowrun $<TARGET_FILE:my_fanout> --width 4 VERBATIM)
