# librap-cuda.so, if there is a CUDA toolkit and cuDNN 9. Sets RAP_HAS_CUDA.
find_program(CMAKE_CUDA_COMPILER nvcc HINTS $ENV{CUDA_HOME} $ENV{CUDA_PATH} PATHS /usr/local/cuda
  PATH_SUFFIXES bin)
if(NOT CMAKE_CUDA_COMPILER)
  message(NOTICE "rap: no CUDA toolkit was found, so this build is for the CPU only")
  return()
endif()

# Newer GPUs compile the sm_90 PTX when the module loads.
set(CMAKE_CUDA_ARCHITECTURES "80-real;90" CACHE STRING "GPU architectures")
enable_language(CXX CUDA)
find_package(CUDAToolkit 12.5 REQUIRED)

# cuDNN: under CUDNN_ROOT, in the toolkit, in conda, or in NVIDIA's wheel, which has no libcudnn.so.
execute_process(COMMAND python3 -c "import nvidia.cudnn as m; print(list(m.__path__)[0])"
  OUTPUT_VARIABLE wheel OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
set(roots ${CUDNN_ROOT} $ENV{CUDNN_ROOT} ${CUDAToolkit_TARGET_DIR} $ENV{CONDA_PREFIX} ${wheel})
find_path(CUDNN_INCLUDE_DIR cudnn_graph.h HINTS ${roots} /usr
  PATH_SUFFIXES include include/x86_64-linux-gnu)
find_library(CUDNN_LIBRARY NAMES libcudnn.so.9 HINTS ${roots} /usr
  PATH_SUFFIXES lib64 lib lib/x86_64-linux-gnu)
if(NOT CUDNN_INCLUDE_DIR OR NOT CUDNN_LIBRARY)
  message(NOTICE "rap: cuDNN 9 was not found (set CUDNN_ROOT), so this build is for the CPU only")
  return()
endif()
set(RAP_HAS_CUDA ON)

add_library(rap_cuda_headers INTERFACE)
target_include_directories(rap_cuda_headers SYSTEM INTERFACE ${CUDAToolkit_INCLUDE_DIRS}
  ${CUDNN_INCLUDE_DIR})
target_compile_definitions(rap_cuda_headers INTERFACE CUDA_NO_HALF) # it would take the name "half"
target_link_libraries(rap_cuda_headers INTERFACE rap_flags)

rap_sources(cuda_sources cuda/*.c)
add_library(rap_cuda_objects OBJECT ${cuda_sources} cuda/launch.cu)
# These kernels use instructions that only sm_90a has, and run nowhere else.
add_library(rap_cuda_hopper STATIC cuda/hopper.cu)
set_target_properties(rap_cuda_hopper PROPERTIES CUDA_ARCHITECTURES 90a-real)
target_link_libraries(rap_cuda_hopper PRIVATE rap_cuda_headers)
target_link_libraries(rap_cuda_objects PUBLIC rap_base rap_cuda_hopper rap_cuda_headers
  ${CUDNN_LIBRARY} CUDA::cublasLt)
# cuDNN loads its engines, and they NVRTC, by name. Unlike a RUNPATH, an RPATH serves those too.
target_link_options(rap_cuda_objects INTERFACE LINKER:--disable-new-dtags)

add_library(rap-cuda MODULE)
target_link_libraries(rap-cuda PRIVATE rap_cuda_objects)
target_link_options(rap-cuda PRIVATE
  LINKER:--version-script=${PROJECT_SOURCE_DIR}/tools/cmake/exports.map)
