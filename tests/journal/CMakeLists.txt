sluice_test(journal sluice::server)
