find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

# input/ and report/ are libraries, so that tests can link them. The rest is the command.
sluice_add_subfolders()
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(FILTER sources EXCLUDE REGEX "^(input|report)/")

add_executable(sluice ${sources})
sluice_expose(sluice PRIVATE tools)
target_compile_definitions(sluice PRIVATE SLUICE_VERSION="${PROJECT_VERSION}")
target_link_libraries(sluice PRIVATE
  CLI11::CLI11
  sluice::arm
  sluice::client
  sluice::emulator
  sluice::input
  sluice::pacer
  sluice::report
  sluice::server
  nlohmann_json::nlohmann_json
)
