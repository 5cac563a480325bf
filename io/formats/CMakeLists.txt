find_package(fmt REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)
sluice_library(formats PUBLIC fmt::fmt PRIVATE ${CSV_LIBRARY})
