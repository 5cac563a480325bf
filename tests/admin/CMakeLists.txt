sluice_test(admin sluice::admin sluice::client)
