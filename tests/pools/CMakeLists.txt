find_package(nlohmann_json REQUIRED)
find_package(SQLite3 REQUIRED)
sluice_test(pools sluice::pool_service sluice::base sluice::engine sluice::input sluice::pool_sizing
  nlohmann_json::nlohmann_json SQLite::SQLite3)
