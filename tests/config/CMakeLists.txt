sluice_test(config sluice::config sluice::formats)
