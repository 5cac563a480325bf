find_package(fmt REQUIRED)
sluice_library(formats PUBLIC fmt::fmt)
