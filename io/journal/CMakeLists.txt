find_package(Threads REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/varint.hpp REQUIRED)
sluice_library(journal PUBLIC sluice::base sluice::etcd PRIVATE Threads::Threads)
target_include_directories(sluice_journal SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
