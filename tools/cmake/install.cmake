# An installation holds no path to itself, so it can be moved.
include(CMakePackageConfigHelpers)

install(TARGETS rap_library EXPORT rap LIBRARY DESTINATION lib)
install(TARGETS rap RUNTIME DESTINATION bin)
install(FILES host/base/rap.h DESTINATION include)
install(EXPORT rap NAMESPACE rap:: FILE rap-config.cmake DESTINATION lib/cmake/rap)
write_basic_package_version_file(rap-config-version.cmake COMPATIBILITY SameMajorVersion)
configure_file(tools/cmake/rap.pc.in rap.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/rap-config-version.cmake DESTINATION lib/cmake/rap)
install(FILES ${PROJECT_BINARY_DIR}/rap.pc DESTINATION lib/pkgconfig)
install(FILES README.md LICENSE CITATION.cff CHANGELOG.md DESTINATION share/doc/rap)
install(DIRECTORY docs DESTINATION share/doc/rap)
install(DIRECTORY experiments DESTINATION share/rap)

if(RAP_HAS_CUDA)
  # Inside the Python package, these lead to NVIDIA's wheels.
  set(wheels cudnn cublas cu${CUDAToolkit_VERSION_MAJOR})
  list(TRANSFORM wheels REPLACE ".+" "$ORIGIN/../../../nvidia/\\0/lib")
  set_target_properties(rap-cuda PROPERTIES INSTALL_RPATH "${wheels}")
  install(TARGETS rap-cuda LIBRARY DESTINATION lib)
endif()

if(NOT RAP_CORE_ONLY)
  add_custom_command(OUTPUT rap.1 rap.bash DEPENDS rap
    COMMAND rap manual > rap.1 COMMAND rap completion > rap.bash)
  add_custom_target(rap-help ALL DEPENDS rap.1 rap.bash)
  install(FILES ${PROJECT_BINARY_DIR}/rap.1 DESTINATION share/man/man1)
  install(FILES ${PROJECT_BINARY_DIR}/rap.bash DESTINATION share/bash-completion/completions
    RENAME rap)
endif()

if(RAP_BUNDLE)
  install(CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND
    [[${PROJECT_SOURCE_DIR}/tools/cmake/bundle]] [[${RAP_BUNDLE}]] [[${PROJECT_BINARY_DIR}]]
    \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}\")")
endif()
