find_package(tomlplusplus REQUIRED)
sluice_library(config PUBLIC sluice::pools sluice::tables
  PRIVATE sluice::base sluice::net sluice::protocol tomlplusplus::tomlplusplus)
