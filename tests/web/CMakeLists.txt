flowrun_add_engine_test(report_items_test report_items_test.cpp LIBRARIES flowrun::flow)

add_executable(gallery gallery.cpp)
target_link_libraries(gallery PRIVATE flowrun::flow flowrun::formats)
add_executable(grow_store grow_store.cpp)
target_link_libraries(grow_store PRIVATE flowrun_runtime)
foreach(program gallery grow_store)
  target_compile_options(${program} PRIVATE -O0)
  set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endforeach()

# From 1.65 it sends a command that Firefox ESR 153 does not know.
flowrun_npm_package(playwright playwright-core@1.64.0
  90c8b6b19da0a1b1e9a004cd6ff3e49e82668a0856e01efcc0e2d9c2b4466bb6)
add_custom_target(web_tests DEPENDS ${playwright}/LICENSE)
add_dependencies(web_tests flowrun flowrun-web gallery grow_store probe restarts1 restarts100
  fanout looping nested pareto survivors switching tuning)
add_dependencies(tests web_tests)

set(suites api artifacts log page report server study)
if(TARGET flowrun-binding)
  list(APPEND suites curves python)
endif()
if(FLOWRUN_TORCH)
  list(APPEND suites training)
  add_dependencies(web_tests scale_tuning_gpu)
endif()
foreach(suite IN LISTS suites)
  add_test(NAME Web.${suite} COMMAND node ${CMAKE_CURRENT_SOURCE_DIR}/${suite}_test.mjs)
  # The browser's harness exits with 77 where there is no browser.
  set_tests_properties(Web.${suite} PROPERTIES
    ENVIRONMENT FLOWRUN_BUILD=${PROJECT_BINARY_DIR} SKIP_RETURN_CODE 77 TIMEOUT 600)
endforeach()
add_test(NAME Web.report_in_firefox COMMAND node ${CMAKE_CURRENT_SOURCE_DIR}/report_test.mjs)
set_tests_properties(Web.report_in_firefox PROPERTIES
  ENVIRONMENT "FLOWRUN_BUILD=${PROJECT_BINARY_DIR};TEST_BROWSER=firefox" SKIP_RETURN_CODE 77 TIMEOUT 600)
