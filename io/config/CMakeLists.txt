find_package(tomlplusplus REQUIRED)
find_package(yaml-cpp REQUIRED)
sluice_library(config PUBLIC sluice::pools sluice::tables
  PRIVATE sluice::base sluice::net sluice::protocol tomlplusplus::tomlplusplus ${YAML_CPP_LIBRARIES})
