find_package(Boost REQUIRED CONFIG)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)
# Its CMake package would also ask for the web server and curl, which only its other parts use.
find_library(PROMETHEUS_CORE prometheus-cpp-core REQUIRED)
sluice_library(admin PUBLIC sluice::engine
  PRIVATE sluice::client sluice::formats sluice::protocol Boost::headers nlohmann_json::nlohmann_json Threads::Threads
          ${PROMETHEUS_CORE})
