# `flowrun ui` and `flowrun report` build this program on first use. Nothing else may depend on it.

include(cmake/Packages.cmake)
flowrun_npm_package(dagre @dagrejs/dagre@3.1.5
  dc352ee4e09d57d057d1770426dde7a3e5a736cbf6b82dda228e8abf5929df89)
flowrun_npm_package(htm htm@3.1.1
  2425b9bee11409177bcabc7f32e319926fc6690c1701c0b257c88bdff2d5ba90)
flowrun_npm_package(marked marked@18.4.2
  87595069257039c0e0930d33d33db2a85dc94fe90035d3ee177832425b99d9df)
flowrun_npm_package(preact preact@11.3.0
  71d9220b2cab59f8c3a67dda7eca0329206a16b417cd50a1a06974a32bd09a71)
flowrun_npm_package(uplot uplot@1.6.32
  4b8a8191e425658e3ea8c8c1314b0fc679c861ee3a1af2b20c7b16ba50b5133d)

# Each is NAME=FILE. A module is imported by its name.
set(assets
  dagre=${dagre}/dist/dagre.esm.js
  htm=${htm}/dist/htm.mjs
  marked=${marked}/lib/marked.esm.js
  preact=${preact}/dist/preact.mjs
  preact/hooks=${preact}/hooks/dist/hooks.mjs
  uplot=${uplot}/dist/uPlot.esm.js
  uplot.css=${uplot}/dist/uPlot.min.css)
set(packages ${dagre} ${htm} ${marked} ${preact} ${uplot})
list(TRANSFORM packages APPEND /LICENSE OUTPUT_VARIABLE licences)
file(GLOB_RECURSE page_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} page/*.js page/*.css)
foreach(file IN LISTS page_files)
  list(APPEND assets ${file}=${CMAKE_CURRENT_SOURCE_DIR}/${file})
endforeach()
add_custom_command(OUTPUT assets.cpp
  COMMAND ${CMAKE_COMMAND} "-DASSETS=${assets}" "-DLICENCES=${licences}" -DOUTPUT=assets.cpp
          -P ${CMAKE_CURRENT_SOURCE_DIR}/cmake/Embed.cmake
  DEPENDS cmake/Embed.cmake ${page_files} ${licences}
  VERBATIM)

# Not its CMake target, which turns on TLS and compression at some cost in compile time.
find_path(HTTPLIB_INCLUDE_DIR httplib.h REQUIRED)

add_executable(flowrun-web
  api/api.cpp api/request.cpp api/run_index.cpp api/runs.cpp api/tasks.cpp api/timeline.cpp
  api/lineage.cpp api/logs.cpp api/curves.cpp api/studies.cpp api/artifacts.cpp api/downloads.cpp
  api/tensors.cpp api/code.cpp api/schedules.cpp html.cpp main.cpp
  server.cpp ${CMAKE_CURRENT_BINARY_DIR}/assets.cpp)
target_include_directories(flowrun-web SYSTEM PRIVATE ${HTTPLIB_INCLUDE_DIR})
target_link_libraries(flowrun-web PRIVATE flowrun_cli flowrun_run_archives OpenSSL::Crypto)
set_target_properties(flowrun-web PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
flowrun_use_common_headers(flowrun-web)
# Users wait for this build, and the time of a request goes to SQLite.
set_source_files_properties(server.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -O0
  SKIP_PRECOMPILE_HEADERS ON)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/assets.cpp PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS -Wno-overlength-strings)
