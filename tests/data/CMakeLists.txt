find_package(LibArchive REQUIRED)
find_package(Threads REQUIRED)
# Not its CMake target, which turns on TLS and compression at some cost in compile time.
find_path(HTTPLIB_INCLUDE_DIR httplib.h REQUIRED)

flowrun_add_engine_test(data_test
  download_test.cpp given_data_test.cpp images_test.cpp loopback_server.cpp npm_test.cpp
  real_data_test.cpp
  LIBRARIES flowrun::data LibArchive::LibArchive Threads::Threads)
target_include_directories(data_test PRIVATE ${PROJECT_SOURCE_DIR}/steps/data)
target_include_directories(data_test SYSTEM PRIVATE ${HTTPLIB_INCLUDE_DIR})
