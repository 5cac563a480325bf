# Each NAME_fuzz.cpp is a libFuzzer program. tools/fuzz runs it with NAME.dict and seeds/NAME/, where those exist.
option(SLUICE_FUZZ "Build the fuzzers; needs clang, and SLUICE_SANITIZE=address,undefined" OFF)
if(NOT SLUICE_FUZZ)
  return()
endif()

# Only the libraries that read outside input report their coverage, so the same build still runs the tests at speed.
set(fuzzed sluice_tables sluice_protocol sluice_base sluice_input sluice_config sluice_state sluice_client
  sluice_admin sluice_pool_service sluice_stats sluice_cluster sluice_pacer)
foreach(library IN LISTS fuzzed)
  target_compile_options(${library} PRIVATE -fsanitize=fuzzer-no-link)
endforeach()
# Of the engine, only reshaping reads what was in a file.
set_source_files_properties(${PROJECT_SOURCE_DIR}/engine/admission/reshape.cpp TARGET_DIRECTORY sluice_engine
  PROPERTIES COMPILE_OPTIONS -fsanitize=fuzzer-no-link)

file(GLOB sources CONFIGURE_DEPENDS *_fuzz.cpp)
foreach(source IN LISTS sources)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  sluice_expose(${name} PRIVATE tests)
  target_compile_options(${name} PRIVATE -fsanitize=fuzzer)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  target_link_libraries(${name} PRIVATE ${fuzzed} sluice::engine sluice::report)
endforeach()

# The load generator is part of the command, not of a library.
target_sources(reply_fuzz PRIVATE ${PROJECT_SOURCE_DIR}/tools/load/replies.cpp)
sluice_expose(reply_fuzz PRIVATE tools/load)

# Of the server, only this file reads what another node sends.
target_sources(peer_fuzz PRIVATE ${PROJECT_SOURCE_DIR}/io/server/rule_files.cpp)
sluice_expose(peer_fuzz PRIVATE io/server)
