sluice_test(engine sluice::engine)
