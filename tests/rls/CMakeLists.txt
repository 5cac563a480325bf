sluice_test(rls sluice::protocol sluice::engine)
