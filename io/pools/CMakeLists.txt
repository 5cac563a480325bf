find_package(nlohmann_json REQUIRED)
find_package(SQLite3 3.37 REQUIRED)  # the first with STRICT tables
find_package(Threads REQUIRED)
sluice_library(pool_service PUBLIC sluice::pools sluice::admin sluice::base sluice::stats
  PRIVATE nlohmann_json::nlohmann_json SQLite::SQLite3 Threads::Threads)
