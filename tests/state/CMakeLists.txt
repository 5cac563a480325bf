sluice_test(state sluice::state)
