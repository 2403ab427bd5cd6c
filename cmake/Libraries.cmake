# flowrun_publish(NAME [HEADERS])
#
# Makes flowrun_NAME the library flowrun::NAME, with the headers in that folder or in include/.
function(flowrun_publish name)
  list(APPEND ARGN include)
  list(GET ARGN 0 headers)
  add_library(flowrun::${name} ALIAS flowrun_${name})
  set_target_properties(flowrun_${name} PROPERTIES
    EXPORT_NAME ${name} FLOWRUN_HEADERS ${CMAKE_CURRENT_SOURCE_DIR}/${headers}/)
  target_include_directories(flowrun_${name} PUBLIC
    $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/${headers}> $<INSTALL_INTERFACE:include>)
endfunction()
