find_package(CURL 7.87 REQUIRED)
find_package(LibArchive REQUIRED)
find_package(PNG REQUIRED)

add_library(flowrun_data STATIC
  archive.cpp cache.cpp cifar10_sprites.cpp data_set.cpp find.cpp images.cpp official_files.cpp
  package_download.cpp source_list.cpp web_download.cpp)
flowrun_publish(data)
target_link_libraries(flowrun_data
  PUBLIC flowrun::support
  PRIVATE CURL::libcurl LibArchive::LibArchive PNG::PNG)
flowrun_use_common_headers(flowrun_data)
