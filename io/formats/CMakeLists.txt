find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)
sluice_library(formats PUBLIC fmt::fmt PRIVATE ${CSV_LIBRARY} spdlog::spdlog)
