find_package(cereal REQUIRED)

add_library(flowrun_artifacts STATIC
  artifact.cpp document.cpp file.cpp ignore_rules.cpp inspect.cpp kept_copies.cpp
  reader.cpp store.cpp values.cpp writer.cpp
  blob_claims.cpp blob_folder.cpp blob_store.cpp blob_writing.cpp bucket_client.cpp buckets.cpp
  seals.cpp shared_place.cpp)
flowrun_publish(artifacts)
target_link_libraries(flowrun_artifacts
  PUBLIC flowrun::support cereal::cereal nlohmann_json::nlohmann_json)
flowrun_use_common_headers(flowrun_artifacts)
set_target_properties(flowrun_artifacts PROPERTIES UNITY_BUILD_BATCH_SIZE 10)

add_subdirectory(formats)
add_subdirectory(s3)
