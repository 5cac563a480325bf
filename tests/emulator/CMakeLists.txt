sluice_test(emulator sluice::emulator sluice::base)
