find_package(cereal REQUIRED)

add_library(flowrun_artifacts STATIC
  artifact.cpp blob_claims.cpp blob_files.cpp blob_store.cpp document.cpp file.cpp
  inspect.cpp reader.cpp references.cpp store.cpp writer.cpp
  buckets/buckets.cpp buckets/cache.cpp buckets/client.cpp buckets/protocol.cpp
  cbor_outline.cpp json_reader.cpp)
flowrun_publish(artifacts)
target_link_libraries(flowrun_artifacts
  PUBLIC flowrun::support cereal::cereal nlohmann_json::nlohmann_json)
flowrun_use_common_headers(flowrun_artifacts)

add_subdirectory(formats)
add_subdirectory(s3)
