sluice_library(client PRIVATE sluice::tables)
