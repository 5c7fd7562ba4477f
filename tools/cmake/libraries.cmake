# rap_libraries: everything that the full build needs beyond libc.
find_package(OpenMP REQUIRED COMPONENTS C)
find_package(HDF5 1.10.7 REQUIRED COMPONENTS C)
find_package(PNG REQUIRED)
find_package(JPEG REQUIRED)
find_package(CURL 7.85 REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(PkgConfig REQUIRED)
pkg_check_modules(jansson REQUIRED IMPORTED_TARGET jansson>=2.13)
# oneDNN's own package file needs a C++ compiler, and we use only its C interface.
find_path(DNNL_INCLUDE_DIR oneapi/dnnl/dnnl.h REQUIRED)
find_library(DNNL_LIBRARY dnnl REQUIRED)

add_library(rap_libraries INTERFACE)
target_include_directories(rap_libraries SYSTEM INTERFACE ${DNNL_INCLUDE_DIR})
target_link_libraries(rap_libraries INTERFACE ${DNNL_LIBRARY} OpenMP::OpenMP_C HDF5::HDF5 PNG::PNG
  JPEG::JPEG CURL::libcurl OpenSSL::Crypto PkgConfig::jansson)
