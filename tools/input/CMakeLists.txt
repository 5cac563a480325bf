find_library(CSV_LIBRARY csv REQUIRED)
find_package(ZLIB REQUIRED)
sluice_library(input PUBLIC sluice::pool_sizing sluice::tables sluice::tenants PRIVATE sluice::base ${CSV_LIBRARY} ZLIB::ZLIB)

# RapidJSON 1.1 adds to a null pointer when it first grows its stack. That is harmless, but UBSan would stop at it.
set_source_files_properties(formats/json.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=pointer-overflow)
