find_package(Boost REQUIRED CONFIG COMPONENTS serialization)
find_package(Eigen3 REQUIRED CONFIG)
find_package(LibArchive REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(spdlog REQUIRED)
find_package(SQLiteCpp REQUIRED)
find_package(tomlplusplus REQUIRED)

# flowrun_add_layer(NAME [FOLDER]...)
#
# Makes the library flowrun_NAME of the files in the folder NAME and in these folders within it.
# A target can include "NAME/FILE" only if it links that library, since only the library's own
# include path has a link to the folder.
function(flowrun_add_layer name)
  list(TRANSFORM ARGN REPLACE ".+" "${name}/\\0/*.cpp" OUTPUT_VARIABLE inner)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp ${inner})
  list(FILTER sources EXCLUDE REGEX "/(client|agent/main)\\.cpp$")
  add_library(flowrun_${name} STATIC ${sources})
  set(view ${CMAKE_CURRENT_BINARY_DIR}/layers/${name})
  file(MAKE_DIRECTORY ${view})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${name} ${view}/${name} SYMBOLIC)
  target_include_directories(flowrun_${name} PUBLIC $<BUILD_INTERFACE:${view}>)
  flowrun_use_common_headers(flowrun_${name})
endfunction()

flowrun_add_layer(model)
flowrun_publish(model model/include)
target_link_libraries(flowrun_model PUBLIC flowrun::artifacts PRIVATE Boost::serialization)
# By itself, so that only programs that read or write stored plans load Boost.
set_source_files_properties(model/plan.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

flowrun_add_layer(protocol)
target_link_libraries(flowrun_protocol PUBLIC flowrun_model)

flowrun_add_layer(core tuning)
target_link_libraries(flowrun_core PUBLIC flowrun_model)
# A unit for each folder, so that only programs that tune link the samplers.
set_target_properties(flowrun_core PROPERTIES UNITY_BUILD_MODE GROUP)
foreach(folder core core/tuning)
  file(GLOB sources ${folder}/*.cpp)
  cmake_path(GET folder FILENAME group)
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${group})
endforeach()
# Eigen is too slow unless it is optimised, so the samplers always are, with no precompiled header.
file(GLOB sources CONFIGURE_DEPENDS core/tuning/samplers/*.cpp)
add_library(flowrun_samplers OBJECT ${sources})
set_target_properties(flowrun_samplers PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(flowrun_samplers PRIVATE -O2 -fPIC -fno-semantic-interposition)
target_include_directories(flowrun_samplers PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/layers/core)
target_link_libraries(flowrun_samplers PRIVATE flowrun_model Eigen3::Eigen Boost::headers)
target_sources(flowrun_core PRIVATE $<TARGET_OBJECTS:flowrun_samplers>)

flowrun_add_layer(store upkeep)
target_link_libraries(flowrun_store PUBLIC flowrun_model tomlplusplus::tomlplusplus PRIVATE SQLiteCpp)
# The agent starts for every supervisor. It needs only these, and so does not load SQLite.
set_source_files_properties(store/logs.cpp store/settings.cpp store/store_folder.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# Apart from the rest of its layer, so that the agent does not load libarchive.
file(GLOB sources CONFIGURE_DEPENDS store/archives/*.cpp)
add_library(flowrun_run_archives STATIC ${sources})
target_link_libraries(flowrun_run_archives PUBLIC flowrun_store PRIVATE flowrun_core LibArchive::LibArchive)
flowrun_use_common_headers(flowrun_run_archives)

flowrun_add_layer(execution)
target_link_libraries(flowrun_execution
  PUBLIC flowrun_protocol flowrun_core flowrun_store PRIVATE spdlog::spdlog_header_only ${CMAKE_DL_LIBS})

# Each is a folder in backends/, which defines make_NAME_backend, and a `type` in flowrun.toml.
set(backends ssh slurm kubernetes batch ec2)

flowrun_add_layer(backends agent cloud hosts ${backends})
target_link_libraries(flowrun_backends PUBLIC flowrun_execution PRIVATE OpenSSL::Crypto)
list(TRANSFORM backends REPLACE ".+" "std::unique_ptr<Backend> make_\\0_backend()" OUTPUT_VARIABLE makers)
list(TRANSFORM backends REPLACE ".+" "std::pair{\"\\0\", &make_\\0_backend}" OUTPUT_VARIABLE rows)
list(JOIN rows ", " rows)
file(CONFIGURE OUTPUT layers/backends/registered_backends.hpp CONTENT [[
#pragma once
#include "backends/backend.hpp"
namespace flowrun {
${makers};
inline constexpr std::array registered_backends{${rows}};
}
]])

add_executable(flowrun-agent backends/agent/main.cpp)
target_link_libraries(flowrun-agent PRIVATE flowrun_backends)
set_target_properties(flowrun-agent PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
flowrun_use_common_headers(flowrun-agent)
flowrun_make_self_contained(flowrun-agent)

flowrun_add_layer(runtime commands compiling)
target_link_libraries(flowrun_runtime PUBLIC flowrun_backends)

# What a flow's executable links: wiring, and the worker's side of a run.
flowrun_add_layer(flow code reports)
set(module ${PROJECT_SOURCE_DIR}/python/flowrun/reporting.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${module})
file(READ ${module} module)
file(CONFIGURE OUTPUT layers/flow/reporting_module.hpp
  CONTENT "#pragma once\ninline constexpr const char* reporting_module = R\"py(@module@)py\";\n" @ONLY)
flowrun_publish(flow flow/include)
target_link_libraries(flowrun_flow PUBLIC flowrun_protocol PRIVATE stdc++exp ${CMAKE_DL_LIBS})
flowrun_require_flow_options(flowrun_flow)
# By itself, since it defines a symbol that other files know as another type.
set_source_files_properties(flow/backtrace.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# By itself, so that only programs that make such calls link it.
set_source_files_properties(flow/remote_calls.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# Symbols are looked up once in the fork server, rather than again in every worker.
target_link_options(flowrun_flow INTERFACE "LINKER:-z,now")

# What a program that reads a store links.
add_library(flowrun_client STATIC flow/client.cpp)
flowrun_publish(client flow/include)
target_link_libraries(flowrun_client PUBLIC flowrun::flow PRIVATE flowrun_store)
flowrun_use_common_headers(flowrun_client)

# What the Python package loads. An interpreter cannot load a sanitized library.
if(NOT FLOWRUN_SANITIZE)
  file(GLOB sources CONFIGURE_DEPENDS binding/*.cpp)
  add_library(flowrun-binding MODULE ${sources})
  target_link_libraries(flowrun-binding PRIVATE flowrun_flow flowrun_formats)
  # It shows one symbol, so that none of its libraries meets the interpreter's or PyTorch's.
  file(CONFIGURE OUTPUT binding.map CONTENT "{ global: flowrun_call; local: *; };")
  target_link_options(flowrun-binding PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/binding.map LINKER:--no-undefined LINKER:-z,now)
  set_target_properties(flowrun-binding PROPERTIES
    PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  flowrun_use_common_headers(flowrun-binding)
  flowrun_make_self_contained(flowrun-binding)
endif()
