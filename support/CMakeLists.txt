find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_path(FLOWRUN_XXHASH_HEADERS xxhash.h REQUIRED)

add_library(flowrun_support STATIC
  digest.cpp error.cpp files.cpp linux.cpp loopback.cpp process.cpp secrets.cpp stamps.cpp
  text.cpp text_file.cpp units.cpp user.cpp)
flowrun_publish(support)
target_compile_features(flowrun_support PUBLIC cxx_std_20)
target_link_libraries(flowrun_support PRIVATE OpenSSL::Crypto)
target_include_directories(flowrun_support SYSTEM PRIVATE ${FLOWRUN_XXHASH_HEADERS})
flowrun_use_common_headers(flowrun_support)
# When installed, and on another host, a program is put beside its libraries.
target_link_options(flowrun_support INTERFACE "LINKER:-rpath,$ORIGIN/../lib")
# For projects that add this one as a folder.
target_link_options(flowrun_support INTERFACE -pthread)
