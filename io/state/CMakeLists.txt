sluice_library(state PUBLIC sluice::engine PRIVATE sluice::base)
