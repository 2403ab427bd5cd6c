add_library(flowrun_flow INTERFACE)
add_library(flowrun::flow ALIAS flowrun_flow)
target_include_directories(flowrun_flow INTERFACE include)
target_link_libraries(flowrun_flow INTERFACE flowrun::artifacts)
