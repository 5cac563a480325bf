find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
sluice_library(tables)
target_include_directories(sluice_tables SYSTEM PUBLIC $<BUILD_INTERFACE:${XXHASH_INCLUDE_DIR}>)

set(catalogue ${CMAKE_CURRENT_SOURCE_DIR}/azure/azure.toml)
set(embed ${PROJECT_SOURCE_DIR}/cmake/EmbedCatalogue.cmake)
set(rows ${CMAKE_CURRENT_BINARY_DIR}/azure_rows.inc)
add_custom_command(OUTPUT ${rows} DEPENDS ${catalogue} ${embed} VERBATIM
                   COMMAND ${CMAKE_COMMAND} -DINPUT=${catalogue} -DOUTPUT=${rows} -P ${embed})
target_sources(sluice_tables PRIVATE ${rows})
target_include_directories(sluice_tables PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
