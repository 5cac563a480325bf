find_package(nlohmann_json REQUIRED)
sluice_library(emulator PUBLIC sluice::config sluice::database sluice::engine sluice::https sluice::pool_service
  sluice::tables PRIVATE nlohmann_json::nlohmann_json sluice::arm sluice::base sluice::protocol sluice::state)
