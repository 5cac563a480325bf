# What `cmake --install` installs, in the components `library`, `command` and `service`.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(libraries sluice_engine sluice_client sluice_tables)
set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/sluice)
if(SLUICE_LTO)
  # Machine code beside the compiler's own, so that any compiler can link the installed archives.
  set_property(TARGET ${libraries} APPEND PROPERTY COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-ffat-lto-objects>)
endif()
install(TARGETS ${libraries} EXPORT sluice COMPONENT library INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/sluice TYPE INCLUDE COMPONENT library)
install(EXPORT sluice NAMESPACE sluice:: FILE sluiceConfig.cmake DESTINATION ${config_folder} COMPONENT library)
write_basic_package_version_file(sluiceConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/sluiceConfigVersion.cmake DESTINATION ${config_folder} COMPONENT library)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/libsluice-dev RENAME copyright COMPONENT library)

if(NOT SLUICE_SERVER)
  return()
endif()

install(TARGETS sluice COMPONENT command)
install(FILES README.md CONTRIBUTING.md TYPE DOC COMPONENT command)
install(FILES LICENSE TYPE DOC RENAME copyright COMPONENT command)
install(DIRECTORY docs examples TYPE DOC COMPONENT command
  REGEX "/(__pycache__|node_modules|build)$" EXCLUDE
  PATTERN *.py PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
install(CODE "
  include(\"${PROJECT_SOURCE_DIR}/cmake/ManPage.cmake\")
  sluice_write_man_page(\"$<TARGET_FILE:sluice>\" \"${PROJECT_SOURCE_DIR}/packaging/sluice.1.in\"
                        \"${PROJECT_BINARY_DIR}/sluice.1\")" COMPONENT command)
install(FILES ${PROJECT_BINARY_DIR}/sluice.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 COMPONENT command)

# This component writes outside the prefix, so it is installed only when asked for by name.
install(FILES packaging/sluice.service packaging/sluice.socket packaging/sluice-live.service
  DESTINATION lib/systemd/system COMPONENT service EXCLUDE_FROM_ALL)
install(CODE "
  if(NOT EXISTS \"\$ENV{DESTDIR}/etc/sluice/sluice.toml\")
    file(INSTALL \"${PROJECT_SOURCE_DIR}/examples/sluice.toml\" DESTINATION /etc/sluice NO_SOURCE_PERMISSIONS)
  endif()" COMPONENT service EXCLUDE_FROM_ALL)
