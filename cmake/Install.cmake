# What `cmake --install` writes: the component `library`, which find_package(warpstring) finds, and
# the component `programs`.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/warpstring)
set_target_properties(warpstring_client PROPERTIES EXPORT_NAME client)
set_target_properties(warpstring_proto PROPERTIES EXPORT_NAME proto)
install(TARGETS warpstring_client warpstring_proto EXPORT warpstring-targets
  ARCHIVE COMPONENT library
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT warpstring-targets NAMESPACE warpstring:: DESTINATION ${package_dir}
  COMPONENT library)
install(
  DIRECTORY client/include/warpstring proto/warpstring ${PROJECT_BINARY_DIR}/proto/warpstring
  TYPE INCLUDE COMPONENT library
  FILES_MATCHING PATTERN *.h PATTERN *.proto)

configure_file(cmake/warpstring-config.cmake.in package/warpstring-config.cmake @ONLY)
write_basic_package_version_file(package/warpstring-config-version.cmake
  COMPATIBILITY SameMinorVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${package_dir} COMPONENT library)

if(NOT WARPSTRING_LIBRARY_ONLY)
  install(TARGETS warpstring warpstring-server COMPONENT programs)
endif()
