find_package(Threads REQUIRED)
find_path(CONCURRENTQUEUE_INCLUDE_DIR concurrentqueue/concurrentqueue.h REQUIRED)
sluice_library(server
  PUBLIC sluice::engine sluice::loop sluice::protocol sluice::client sluice::state sluice::config Threads::Threads
  PRIVATE sluice::admin sluice::formats sluice::pool_service)
target_include_directories(sluice_server SYSTEM PRIVATE ${CONCURRENTQUEUE_INCLUDE_DIR})
