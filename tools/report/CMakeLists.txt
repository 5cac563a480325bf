sluice_library(report PRIVATE sluice::base)
