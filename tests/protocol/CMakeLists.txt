sluice_test(protocol sluice::protocol sluice::engine)
