sluice_test(admin sluice::admin sluice::net sluice::stats)
