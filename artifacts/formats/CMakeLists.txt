find_package(ZLIB REQUIRED)

add_library(flowrun_formats STATIC
  export.cpp model_graph.cpp npy.cpp npy_header.cpp safetensors.cpp state_dict.cpp tensor_view.cpp
  tensorboard.cpp zip_writer.cpp)
flowrun_publish(formats)
target_link_libraries(flowrun_formats PUBLIC flowrun::artifacts PRIVATE ZLIB::ZLIB)
flowrun_use_common_headers(flowrun_formats)
