sluice_test(pacing sluice::engine sluice::pacing)
