set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_library(rap-faults MODULE faults/faults.c)
target_link_libraries(rap-faults PRIVATE rap_flags)
add_library(rap-one-caller MODULE faults/one_caller.c)
target_link_libraries(rap-one-caller PRIVATE rap_flags)

# tools/fuzz links it with clang.
add_library(rap_fuzz_readers OBJECT fuzz/readers.c)
target_link_libraries(rap_fuzz_readers PRIVATE rap_objects)

if(NOT RAP_HAS_CUDA)
  return()
endif()

# cuda/ over the stand-ins, as a module that RAP_CUDA_MODULE can name.
rap_sources(standin_sources tests/cuda/standin/*.c tests/cuda/standin/*.cpp)
add_library(rap-cuda-standin MODULE ${standin_sources}
  $<FILTER:$<TARGET_OBJECTS:rap_cuda_objects>,EXCLUDE,\\.cu\\.o$>)
target_link_libraries(rap-cuda-standin PRIVATE rap_base rap_cuda_headers)
target_link_options(rap-cuda-standin PRIVATE LINKER:--no-undefined LINKER:-Bsymbolic)

# The core and that module again, under sanitizers.
add_library(rap_base_sanitized STATIC ${base_sources})
target_link_libraries(rap_base_sanitized PUBLIC rap_flags rap_sanitized)

add_library(rap-cuda-sanitized MODULE ${cuda_sources} ${standin_sources})
target_link_libraries(rap-cuda-sanitized PRIVATE rap_base_sanitized rap_cuda_headers)
add_executable(rap-sanitized ${core_sources} ${core_cli_sources})
target_compile_definitions(rap-sanitized PRIVATE RAP_CORE_ONLY)
target_link_libraries(rap-sanitized PRIVATE rap_base_sanitized)
set_target_properties(rap_base_sanitized rap-cuda-sanitized rap-sanitized PROPERTIES
  EXPORT_COMPILE_COMMANDS OFF)

# The planner, and a driver for it with every function of the toolkit's stub.
add_executable(rap-plan cuda/plan.c)
target_link_libraries(rap-plan PRIVATE rap_objects rap_cuda_objects)

find_library(stub cuda PATHS ${CUDAToolkit_LIBRARY_DIR}/stubs NO_DEFAULT_PATH REQUIRED)
execute_process(COMMAND ${CMAKE_NM} -D --defined-only ${stub} OUTPUT_VARIABLE symbols)
string(REGEX MATCHALL "cu[A-Z][A-Za-z0-9_]+" symbols "${symbols}")
list(TRANSFORM symbols REPLACE ".+" "__attribute__((weak)) int \\0(void) { return 34@END@ }\n")
string(JOIN "" refusals ${symbols})
set(END ";")
file(CONFIGURE OUTPUT refusals.c CONTENT "${refusals}" @ONLY)
set(CMAKE_C_VISIBILITY_PRESET default)
add_library(rap_refusals OBJECT ${CMAKE_CURRENT_BINARY_DIR}/refusals.c)
set_target_properties(rap_refusals PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
add_library(rap_driver SHARED cuda/driver.c)
target_link_libraries(rap_driver PRIVATE rap_refusals)
set_target_properties(rap_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/driver)
