find_package(ZLIB REQUIRED)

add_library(flowrun_formats STATIC
  export.cpp model_graph.cpp npy.cpp npy_header.cpp safetensors.cpp state_dict.cpp tensor_view.cpp
  tensorboard.cpp zip_writer.cpp)
add_library(flowrun::formats ALIAS flowrun_formats)
target_include_directories(flowrun_formats PUBLIC include)
target_link_libraries(flowrun_formats PUBLIC flowrun::artifacts PRIVATE ZLIB::ZLIB)
flowrun_use_common_headers(flowrun_formats)
