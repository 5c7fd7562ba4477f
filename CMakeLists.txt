cmake_minimum_required(VERSION 3.24)
file(STRINGS host/base/rap.h version REGEX "define RAP_VERSION")
string(REGEX MATCH "[0-9.]+" version ${version})
project(rap VERSION ${version} LANGUAGES C)

option(RAP_CORE_ONLY "Build from libc and CUDA alone: no oneDNN, files or downloads" OFF)
option(RAP_CUDA "Build the CUDA module if there is a toolkit" ON)
option(RAP_TESTS "Build the test programs and the GPU stand-ins" OFF)
option(RAP_WERROR "Treat compiler warnings as errors" OFF)
option(RAP_SANITIZE "Build the command and the library with AddressSanitizer and UBSan" OFF)
set(RAP_BUNDLE "" CACHE PATH "A prefix whose libraries are copied into the installation")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CUDA_STANDARD 17)
# CMake decides this differently at its second run, and would relink programs that may be in use.
set(CMAKE_LINK_DEPENDS_USE_LINKER OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
foreach(language C CXX CUDA)
  set(CMAKE_${language}_VISIBILITY_PRESET hidden)
endforeach()
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# Unfused multiplications and additions give our kernels the same bits on every device.
add_library(rap_flags INTERFACE)
target_include_directories(rap_flags INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_definitions(rap_flags INTERFACE $<$<COMPILE_LANGUAGE:C>:_GNU_SOURCE>)
target_compile_options(rap_flags INTERFACE
  "$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra;-Wshadow;-Wvla;-Wformat=2;-Wno-format-nonliteral>"
  "$<$<COMPILE_LANGUAGE:C,CXX>:-ffp-contract=off;-fno-math-errno;-fno-trapping-math;-fopenmp-simd>"
  "$<$<COMPILE_LANGUAGE:C>:-Wpedantic;-Wmissing-prototypes>"
  "$<$<COMPILE_LANGUAGE:CUDA>:-fmad=false>"
  "$<$<AND:$<BOOL:${RAP_WERROR}>,$<COMPILE_LANGUAGE:C,CXX>>:-Werror>"
  "$<$<AND:$<BOOL:${RAP_WERROR}>,$<COMPILE_LANGUAGE:CUDA>>:--Werror=all-warnings>")
target_link_libraries(rap_flags INTERFACE m ${CMAKE_DL_LIBS})

add_library(rap_sanitized INTERFACE)
set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
target_compile_options(rap_sanitized INTERFACE ${sanitizers} -O1 -g -UNDEBUG)
target_link_options(rap_sanitized INTERFACE ${sanitizers})

function(rap_sources variable)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/)
  file(GLOB files CONFIGURE_DEPENDS ${ARGN})
  set(${variable} ${files} PARENT_SCOPE)
endfunction()

rap_sources(base_sources host/base/*.c)
rap_sources(core_sources host/reference/*.c host/graph/*.c host/graph/ops/*.c weights/weights.c
  models/*.c host/attack/*.c host/attack/methods/*.c host/selftest/*.c host/sweep/defence.c
  host/sweep/victim.c host/sweep/score.c)
rap_sources(core_cli_sources tools/cli/main.c tools/cli/arguments.c tools/cli/help.c
  tools/cli/progress.c tools/cli/methods.c tools/cli/bench.c tools/cli/selftest.c)
rap_sources(all_sources host/cpu/*.c weights/*.c models/*/*.c host/io/*.c host/sweep/*.c
  host/sweep/defences/*.c host/report/*.c)
rap_sources(cli_sources tools/cli/*.c)
list(APPEND all_sources ${core_sources})
list(REMOVE_DUPLICATES all_sources)

add_library(rap_base STATIC ${base_sources})
target_link_libraries(rap_base PUBLIC rap_flags $<$<BOOL:${RAP_SANITIZE}>:rap_sanitized>)

if(RAP_CORE_ONLY)
  add_library(rap_objects OBJECT ${core_sources})
  target_compile_definitions(rap_objects PUBLIC RAP_CORE_ONLY)
  set(cli_sources ${core_cli_sources})
else()
  include(tools/cmake/libraries.cmake)
  add_library(rap_objects OBJECT ${all_sources})
  target_link_libraries(rap_objects PUBLIC rap_libraries)
endif()
target_link_libraries(rap_objects PUBLIC rap_base)

add_library(rap_library SHARED)
set_target_properties(rap_library PROPERTIES OUTPUT_NAME rap EXPORT_NAME rap)
target_link_libraries(rap_library PRIVATE rap_objects)
# nodelete: a thread of host/cpu/spinning.c may outlive the last call, and so a dlclose().
target_link_options(rap_library PRIVATE LINKER:-z,nodelete
  LINKER:--version-script=${PROJECT_SOURCE_DIR}/tools/cmake/exports.map)
target_include_directories(rap_library INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/host/base> $<INSTALL_INTERFACE:include>)

add_executable(rap ${cli_sources})
target_link_libraries(rap PRIVATE rap_objects)

if(NOT RAP_CORE_ONLY)
  add_executable(rap-example docs/example.c)
  target_link_libraries(rap-example PRIVATE rap_library rap_base)
endif()

if(RAP_CUDA)
  include(tools/cmake/cuda.cmake)
endif()
include(tools/cmake/install.cmake)
if(RAP_TESTS AND NOT RAP_CORE_ONLY)
  add_subdirectory(tests)
endif()
