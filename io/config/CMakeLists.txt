find_package(tomlplusplus REQUIRED)
sluice_library(config PUBLIC sluice::tables sluice::engine PRIVATE sluice::formats tomlplusplus::tomlplusplus)
