find_package(Boost REQUIRED CONFIG)
find_package(nlohmann_json REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
find_library(NGHTTP2_LIBRARY nghttp2 REQUIRED)
sluice_library(protocol PUBLIC sluice::base sluice::net sluice::tables PRIVATE sluice::engine Boost::headers nlohmann_json::nlohmann_json
  ${NGHTTP2_LIBRARY})
target_include_directories(sluice_protocol SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
# Parsers spend their time in loops of a few instructions. When the linker happens to put the one that scans a URL across
# two cache lines, a request to /v1/gate takes a fifth longer on AMD processors.
target_compile_options(sluice_protocol PRIVATE "$<$<CXX_COMPILER_ID:GNU>:-falign-loops=32;-falign-jumps=32>")
