find_package(benchmark REQUIRED)
find_package(fmt REQUIRED)

# sluice_benchmark(NAME libraries...): NAME_bench.cpp, as a Google Benchmark program.
function(sluice_benchmark name)
  add_executable(${name}_bench ${name}_bench.cpp)
  sluice_expose(${name}_bench PRIVATE bench)
  target_link_libraries(${name}_bench PRIVATE ${ARGN} benchmark::benchmark_main)
endfunction()

sluice_benchmark(engine sluice::engine)
sluice_benchmark(rules sluice::engine)
sluice_benchmark(workers sluice::worker)
sluice_benchmark(codec sluice::protocol sluice::engine)
sluice_expose(codec_bench PRIVATE tests/support/codec_driver.h)

add_executable(uring_floor uring_floor.cpp)
target_link_libraries(uring_floor PRIVATE sluice::loop sluice::protocol)
sluice_benchmark(routing sluice::config sluice::engine fmt::fmt)
sluice_benchmark(pools sluice::pool_service sluice::engine)

find_library(NGHTTP2_LIBRARY nghttp2 REQUIRED)
add_executable(grpc_floor grpc_floor.cpp)
target_link_libraries(grpc_floor PRIVATE sluice::net ${NGHTTP2_LIBRARY})
add_library(h2load_keys MODULE h2load_keys.cpp)
target_compile_features(h2load_keys PRIVATE cxx_std_20)
set_target_properties(h2load_keys PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
