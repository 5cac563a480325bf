sluice_test(config sluice::base sluice::config sluice::input sluice::report)
