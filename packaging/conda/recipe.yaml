# The conda package, with libtorch for the CPU. Build it with rattler-build; see docs/install.md.

package:
  name: flowrun
  version: 0.2.0

source:
  path: ../..

build:
  number: 0
  script:
    - cmake -S . -B build -G Ninja -Wno-dev $CMAKE_ARGS -DCMAKE_BUILD_TYPE=Release
      -DCMAKE_CXX_FLAGS_RELEASE="-O2 -DNDEBUG" -DFLOWRUN_TESTS=OFF
    # npm fetches the web page's libraries, and should trust the certificates that conda does.
    - export NODE_EXTRA_CA_CERTS="${SSL_CERT_FILE:-}"
    - cmake --build build --target installable --parallel "$CPU_COUNT"
    - cmake --install build --prefix "$PREFIX"

requirements:
  build:
    - gxx_linux-64 14.4.*
    - sysroot_linux-64 2.28.*
    - cmake 4.4.*
    - ninja 1.13.*
    - ccache 4.14.*
    - nodejs 26.*
  host:
    - aws-sdk-cpp 1.11.833.*
    - cereal 1.3.2.*
    - cli11 2.7.*
    - cpp-httplib 0.43.*
    - eigen 5.0.*
    - fmt 12.1.*
    - libarchive 3.8.*
    - libboost-devel 1.91.*
    - libcurl 8.23.*
    - libhwy 1.4.*
    - libjpeg-turbo 3.2.*
    - libopenssl-static 3.6.*
    - libpng 1.6.*
    - libprotobuf 6.33.*
    - libtorch 2.10.0.* cpu_mkl*
    - nlohmann_json 3.12.0.*
    - openssl 3.6.*
    - spdlog 1.17.*
    - sqlitecpp 3.3.*
    - tomlplusplus 3.3.*
    - xxhash 0.8.*
    - zlib 1.3.*
  run:
    # Its run export allows any variant, and the flows are linked with this one.
    - libtorch 2.10.0.* cpu_mkl*
    # To compile users' flows, as single files or with find_package.
    - gxx_linux-64 14.4.*
    - sysroot_linux-64 2.28.*
    - cereal 1.3.2.*
    - libboost-devel 1.91.*
    - nlohmann_json 3.12.0.*
    - tomlplusplus 3.3.*
    - zlib
    # To fetch CIFAR-10 where its official site cannot be reached.
    - nodejs

tests:
  - script:
      - flowrun --version
      - flowrun fanout --width 3
      - flowrun new mine && flowrun mine.cpp

about:
  summary: A workflow engine for machine learning
  license: Apache-2.0
  license_file: LICENSE
