find_package(nlohmann_json REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(Threads REQUIRED)
sluice_library(pool_service PUBLIC sluice::pools sluice::admin
  PRIVATE sluice::formats nlohmann_json::nlohmann_json SQLite::SQLite3 Threads::Threads)
