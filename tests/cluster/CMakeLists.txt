sluice_test(cluster sluice::cluster sluice::state)
