find_package(Threads REQUIRED)
find_path(CONCURRENTQUEUE_INCLUDE_DIR concurrentqueue/concurrentqueue.h REQUIRED)
sluice_library(worker PUBLIC sluice::engine sluice::loop sluice::net sluice::protocol sluice::stats Threads::Threads)
target_include_directories(sluice_worker SYSTEM PRIVATE ${CONCURRENTQUEUE_INCLUDE_DIR})
