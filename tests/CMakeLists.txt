find_package(GTest REQUIRED)
include(GoogleTest)
sluice_add_subfolders()
