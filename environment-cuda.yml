# environment.yml for machines with an NVIDIA GPU: the same, but for libtorch and the CUDA Toolkit.
name: flowrun-cuda
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx_linux-64=14.4
  - sysroot_linux-64=2.28
  - cmake=4.4
  - ninja=1.13
  - ccache=4.14
  - patchelf=0.19
  - libtorch=2.10.0=cuda129_mkl*
  - libprotobuf=6.33
  - libboost-devel=1.91
  - cereal=1.3.2
  - cli11=2.7
  - eigen=5.0
  - fmt=12.1
  - nlohmann_json=3.12.0
  - openssl=3.6
  - libopenssl-static=3.6
  - spdlog=1.17
  - sqlitecpp=3.3
  - tomlplusplus=3.3
  - xxhash=0.8
  # The CUDA Toolkit
  - cuda-version=12.9
  - cuda-cudart-dev
  - cuda-libraries-dev
  - cuda-nvcc
  - cuda-nvml-dev
  - cuda-nvrtc-dev
  - cuda-nvtx-dev
  # Fetching and reading data sets
  - libarchive=3.8
  - libcurl=8.23
  - libjpeg-turbo=3.2
  - libpng=1.6
  - nodejs=26
  - zlib=1.3
  # Small-batch kernels
  - libhwy=1.4
  # S3
  - aws-sdk-cpp=1.11.833
  # Tests
  - cpp-httplib=0.43
  - gmock=1.17
  - gtest=1.17
  - rapidcheck=2023.4.13
