# What `cmake --install` puts in place: the program, the library, its headers and its CMake package.
include(CMakePackageConfigHelpers)

install(TARGETS adagrow_cli)
install(TARGETS adagrow adagrow_protos EXPORT adagrow)
if(TARGET adagrow_gloo)
  install(TARGETS adagrow_gloo DESTINATION lib)
endif()
install(DIRECTORY include/adagrow TYPE INCLUDE)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/adagrow)
install(EXPORT adagrow NAMESPACE adagrow:: FILE adagrowTargets.cmake DESTINATION ${package_dir})
# The library is static, so whoever links it needs its dependencies, which all share one prefix.
cmake_path(GET LIGHTGBM_LIBRARY PARENT_PATH dependency_prefix)
cmake_path(GET dependency_prefix PARENT_PATH dependency_prefix)
file(STRINGS ${PROJECT_SOURCE_DIR}/CMakeLists.txt dependencies REGEX "^find_package")
list(TRANSFORM dependencies REPLACE "^find_package(.*) REQUIRED" "find_dependency\\1")
list(JOIN dependencies "\n" dependencies)
configure_package_config_file(cmake/adagrowConfig.cmake.in adagrowConfig.cmake
  INSTALL_DESTINATION ${package_dir})
write_basic_package_version_file(adagrowConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/adagrowConfig.cmake ${PROJECT_BINARY_DIR}/adagrowConfigVersion.cmake
  DESTINATION ${package_dir})
