find_package(nlohmann_json REQUIRED)
# Its CMake package would also ask for the web server and curl, which only its other parts use.
find_library(PROMETHEUS_CORE prometheus-cpp-core REQUIRED)
sluice_library(stats PUBLIC sluice::engine PRIVATE sluice::base nlohmann_json::nlohmann_json ${PROMETHEUS_CORE})
