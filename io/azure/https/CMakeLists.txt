find_package(Boost REQUIRED CONFIG)
find_package(OpenSSL REQUIRED)
find_package(Threads REQUIRED)
sluice_library(https PUBLIC sluice::net
  PRIVATE sluice::base sluice::protocol Boost::headers OpenSSL::SSL Threads::Threads)
