# flowrun_publish(NAME)
#
# Makes flowrun_NAME the library flowrun::NAME, with the headers in this folder's include/.
function(flowrun_publish name)
  add_library(flowrun::${name} ALIAS flowrun_${name})
  set_target_properties(flowrun_${name} PROPERTIES
    EXPORT_NAME ${name} FLOWRUN_HEADERS ${CMAKE_CURRENT_SOURCE_DIR}/include/)
  target_include_directories(flowrun_${name} PUBLIC
    $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
endfunction()
