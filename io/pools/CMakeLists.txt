find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)
find_library(CCTZ_LIBRARY cctz REQUIRED)
sluice_library(pool_service PUBLIC sluice::pools sluice::admin sluice::base sluice::database sluice::journal
  sluice::stats PRIVATE nlohmann_json::nlohmann_json Threads::Threads ${CCTZ_LIBRARY})
