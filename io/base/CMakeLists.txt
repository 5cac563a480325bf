find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_path(RAPIDJSON_INCLUDE_DIR rapidjson/reader.h REQUIRED)
sluice_library(base PUBLIC sluice::tables fmt::fmt PRIVATE spdlog::spdlog)
target_include_directories(sluice_base SYSTEM PUBLIC ${RAPIDJSON_INCLUDE_DIR})
# Debian's libspdlog exports the decoder of an older fmt, which displaces libfmt's and lets invalid UTF-8 go unescaped.
set_source_files_properties(text.cpp PROPERTIES COMPILE_DEFINITIONS FMT_HEADER_ONLY)
