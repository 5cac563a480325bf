find_package(Boost REQUIRED CONFIG)
find_package(nlohmann_json REQUIRED)
sluice_library(protocol PUBLIC sluice::tables PRIVATE sluice::formats Boost::headers nlohmann_json::nlohmann_json)
