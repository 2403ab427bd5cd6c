find_package(CLI11 REQUIRED)

# What `flowrun sweep` and the flow behind it both read.
add_library(flowrun_search_space STATIC built_in/search_space.cpp)
target_include_directories(flowrun_search_space PUBLIC .)
target_link_libraries(flowrun_search_space PUBLIC flowrun::flow)
flowrun_use_common_headers(flowrun_search_space)

file(GLOB sources CONFIGURE_DEPENDS inspecting/*.cpp running/*.cpp scheduling/*.cpp)
add_library(flowrun_cli STATIC command_line.cpp completion.cpp console.cpp ${sources})
target_link_libraries(flowrun_cli
  PUBLIC flowrun_search_space flowrun_runtime flowrun::formats PRIVATE CLI11::CLI11)
flowrun_use_common_headers(flowrun_cli)

add_subdirectory(web)

file(GLOB commands CONFIGURE_DEPENDS at/*.cpp commands/*.cpp)
add_executable(flowrun main.cpp ${commands})
add_executable(flowrun::flowrun ALIAS flowrun)
target_link_libraries(flowrun PRIVATE flowrun_cli flowrun_run_archives)
target_compile_definitions(flowrun PRIVATE FLOWRUN_VERSION="${PROJECT_VERSION}")
set_target_properties(flowrun PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
flowrun_use_common_headers(flowrun)
add_dependencies(flowrun flowrun-agent flowrun-s3)
if(TARGET flowrun-binding)
  add_dependencies(flowrun flowrun-binding)
endif()

foreach(flow exec sweep)
  add_executable(flowrun-${flow} built_in/${flow}.cpp)
  target_link_libraries(flowrun-${flow} PRIVATE flowrun_search_space)
  set_target_properties(flowrun-${flow} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  flowrun_use_common_headers(flowrun-${flow})
  flowrun_make_self_contained(flowrun-${flow})
  add_dependencies(flowrun flowrun-${flow})
endforeach()

add_library(flowrun_score_reader STATIC built_in/printed_numbers.cpp built_in/score_reader.cpp)
target_link_libraries(flowrun_score_reader PUBLIC flowrun_search_space)
flowrun_use_common_headers(flowrun_score_reader)
target_link_libraries(flowrun-sweep PRIVATE flowrun_score_reader)

include(Share.cmake)
