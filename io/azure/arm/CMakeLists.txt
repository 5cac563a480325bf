find_package(nlohmann_json REQUIRED)
find_package(OpenSSL REQUIRED)
sluice_library(arm PUBLIC sluice::https sluice::tables
  PRIVATE sluice::base sluice::protocol nlohmann_json::nlohmann_json OpenSSL::Crypto)
