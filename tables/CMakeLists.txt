find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
sluice_library(tables)
target_include_directories(sluice_tables SYSTEM PUBLIC $<BUILD_INTERFACE:${XXHASH_INCLUDE_DIR}>)
