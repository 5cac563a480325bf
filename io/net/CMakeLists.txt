sluice_library(net PUBLIC sluice::base)
