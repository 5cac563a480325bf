sluice_library(engine PUBLIC sluice::tables)
