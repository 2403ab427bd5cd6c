# flowrun_add_flow(NAME SUMMARY [LIBRARY]...)
#
# Builds NAME.cpp as a flow that `flowrun NAME` finds and `flowrun flows` lists.
function(flowrun_add_flow name summary)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE flowrun::flow ${ARGN})
  set_target_properties(${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin FLOWRUN_PLAIN_BUILD OFF)
  set_property(GLOBAL APPEND_STRING PROPERTY FLOWRUN_FLOW_LIST "${name}\t${summary}\n")
  set_property(GLOBAL APPEND PROPERTY FLOWRUN_FLOW_TARGETS ${name})
endfunction()
