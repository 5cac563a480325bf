find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(sluice ${sources})
sluice_expose_layer(sluice)
target_compile_definitions(sluice PRIVATE SLUICE_VERSION="${PROJECT_VERSION}")
target_link_libraries(sluice PRIVATE
  CLI11::CLI11
  sluice::admin
  sluice::client
  sluice::config
  sluice::formats
  sluice::pool_service
  sluice::protocol
  sluice::server
  nlohmann_json::nlohmann_json
)
