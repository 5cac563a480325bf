find_package(nlohmann_json REQUIRED)
sluice_library(pacer PUBLIC sluice::arm sluice::config sluice::pacing
  PRIVATE sluice::base sluice::protocol nlohmann_json::nlohmann_json)
