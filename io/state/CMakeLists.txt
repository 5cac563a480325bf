sluice_library(state PUBLIC sluice::base sluice::engine)
