find_package(nlohmann_json REQUIRED)
sluice_library(server PUBLIC sluice::admin sluice::base sluice::cluster sluice::config sluice::etcd sluice::journal
  sluice::net sluice::pool_service sluice::protocol sluice::state sluice::stats sluice::tenants sluice::worker
  PRIVATE nlohmann_json::nlohmann_json)
