# Finds libtorch, for flowrun's build and for projects that use the installed training library.

# A libtorch with CUDA enables that language, probes for a GPU unless it is given an architecture,
# and sets flags that only its own sources need.
if(NOT DEFINED CMAKE_CUDA_HOST_COMPILER)
  set(CMAKE_CUDA_HOST_COMPILER ${CMAKE_CXX_COMPILER})
endif()
if(NOT DEFINED TORCH_CUDA_ARCH_LIST)
  set(TORCH_CUDA_ARCH_LIST 8.0)
endif()
find_package(Torch 2.10 REQUIRED GLOBAL)
set(CMAKE_CUDA_FLAGS "$CACHE{CMAKE_CUDA_FLAGS} -Wno-deprecated-gpu-targets")
