# Each NAME_fuzz.cpp is a libFuzzer program. tools/fuzz runs it with NAME.dict and seeds/NAME/, where those exist.
option(SLUICE_FUZZ "Build the fuzzers; needs clang, and SLUICE_SANITIZE=address,undefined" OFF)
if(NOT SLUICE_FUZZ)
  return()
endif()

# Only the libraries that read outside input report their coverage, so the same build still runs the tests at speed.
set(fuzzed sluice_tables sluice_protocol sluice_formats sluice_config sluice_state sluice_client
  sluice_admin sluice_pool_service)
foreach(library IN LISTS fuzzed)
  target_compile_options(${library} PRIVATE -fsanitize=fuzzer-no-link)
endforeach()

file(GLOB sources CONFIGURE_DEPENDS *_fuzz.cpp)
foreach(source IN LISTS sources)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  sluice_expose_layer(${name})
  target_compile_options(${name} PRIVATE -fsanitize=fuzzer)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  target_link_libraries(${name} PRIVATE ${fuzzed} sluice::engine)
endforeach()

# The load generator is part of the command, not of a library.
target_sources(reply_fuzz PRIVATE ${PROJECT_SOURCE_DIR}/tools/load/replies.cpp)
target_include_directories(reply_fuzz PRIVATE ${PROJECT_BINARY_DIR}/layers/tools)
