sluice_library(tenants PUBLIC sluice::admin sluice::base sluice::engine sluice::journal PRIVATE sluice::database)
