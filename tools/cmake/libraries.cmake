# rap_libraries: everything that the full build needs beyond libc.
find_package(OpenMP REQUIRED COMPONENTS C)
find_package(HDF5 1.10.7 REQUIRED COMPONENTS C)
find_package(PNG REQUIRED)
find_package(ZLIB REQUIRED)
find_package(JPEG REQUIRED)
find_package(CURL 7.85 REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(PkgConfig REQUIRED)
pkg_check_modules(jansson REQUIRED IMPORTED_TARGET jansson>=2.13)
pkg_check_modules(yaml REQUIRED IMPORTED_TARGET yaml-0.1)
pkg_check_modules(codecs REQUIRED IMPORTED_TARGET libturbojpeg>=2.0 libtiff-4>=4.5 libwebp libwebpdemux)
find_package(Threads REQUIRED)
# oneDNN's own package file needs a C++ compiler, and we use only its C interface.
find_path(DNNL_INCLUDE_DIR oneapi/dnnl/dnnl.h REQUIRED)
find_library(DNNL_LIBRARY dnnl REQUIRED)

add_library(rap_libraries INTERFACE)
target_include_directories(rap_libraries SYSTEM INTERFACE ${DNNL_INCLUDE_DIR})
target_link_libraries(rap_libraries INTERFACE ${DNNL_LIBRARY} OpenMP::OpenMP_C HDF5::HDF5 PNG::PNG ZLIB::ZLIB
  JPEG::JPEG PkgConfig::codecs CURL::libcurl OpenSSL::Crypto PkgConfig::jansson PkgConfig::yaml
  Threads::Threads)

# The ONNX parser, generated from our subset of its schema.
pkg_check_modules(protobuf_c REQUIRED IMPORTED_TARGET libprotobuf-c)
find_program(PROTOC protoc REQUIRED)
find_program(PROTOC_GEN_C protoc-gen-c REQUIRED)
set(generated ${PROJECT_BINARY_DIR}/generated)
add_custom_command(OUTPUT ${generated}/onnx.pb-c.c ${generated}/onnx.pb-c.h
  COMMAND ${CMAKE_COMMAND} -E make_directory ${generated}
  COMMAND ${PROTOC} --plugin=${PROTOC_GEN_C} --c_out=${generated} onnx.proto
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/models/onnx
  DEPENDS models/onnx/onnx.proto)
add_library(rap_onnx_schema STATIC ${generated}/onnx.pb-c.c)
set_target_properties(rap_onnx_schema PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_include_directories(rap_onnx_schema SYSTEM PUBLIC ${generated})
target_link_libraries(rap_onnx_schema PUBLIC PkgConfig::protobuf_c)
target_link_libraries(rap_libraries INTERFACE rap_onnx_schema)
