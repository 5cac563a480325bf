find_package(Boost REQUIRED CONFIG)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)
sluice_library(admin
  PRIVATE sluice::base sluice::net sluice::protocol Boost::headers nlohmann_json::nlohmann_json Threads::Threads)
