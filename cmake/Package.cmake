# The Debian packages that `cpack` makes: sluice and libsluice-dev.

set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_PACKAGE_CONTACT "The Sluice project")
set(CPACK_STRIP_FILES ON)
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)

set(CPACK_COMPONENT_COMMAND_GROUP server)
set(CPACK_COMPONENT_SERVICE_GROUP server)
set(CPACK_DEBIAN_SERVER_PACKAGE_NAME sluice)
set(CPACK_DEBIAN_SERVER_PACKAGE_SECTION net)
set(CPACK_DEBIAN_SERVER_DESCRIPTION "The sluice command: a rate-limit server for one node or a cluster, standby pools,
and an emulator and a proxy for Azure. It comes with systemd units, a manual and examples.")
set(CPACK_DEBIAN_SERVER_PACKAGE_SHLIBDEPS ON)
# What dpkg-shlibdeps cannot see: the authorities by which the proxy and a node trust Azure and etcd, the first SQLite
# with STRICT tables, and the time zones of the pools' schedules.
set(CPACK_DEBIAN_SERVER_PACKAGE_DEPENDS "ca-certificates, libsqlite3-0 (>= 3.37), tzdata")
# `sluice cluster try` runs etcd, and some examples are Python programs.
set(CPACK_DEBIAN_SERVER_PACKAGE_SUGGESTS "etcd-server, python3")
file(GLOB CPACK_DEBIAN_SERVER_PACKAGE_CONTROL_EXTRA ${PROJECT_SOURCE_DIR}/packaging/deb/*)

set(CPACK_DEBIAN_LIBRARY_PACKAGE_NAME libsluice-dev)
set(CPACK_DEBIAN_LIBRARY_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_LIBRARY_DESCRIPTION "Headers, static libraries and CMake files for the engine and the client.")

include(CPack)
