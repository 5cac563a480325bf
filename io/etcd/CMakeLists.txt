find_package(Boost REQUIRED CONFIG)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(Threads REQUIRED)
sluice_library(etcd PUBLIC sluice::net
  PRIVATE sluice::base sluice::protocol Boost::headers nlohmann_json::nlohmann_json OpenSSL::SSL Threads::Threads)
