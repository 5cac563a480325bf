sluice_test(tables sluice::tables)
