find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)
sluice_library(formats PUBLIC fmt::fmt PRIVATE ${CSV_LIBRARY} spdlog::spdlog)
# Debian's libspdlog exports the decoder of an older fmt, which displaces libfmt's and lets invalid UTF-8 go unescaped.
set_source_files_properties(text.cpp PROPERTIES COMPILE_DEFINITIONS FMT_HEADER_ONLY)
