sluice_library(server PUBLIC sluice::admin sluice::base sluice::config sluice::etcd sluice::journal sluice::net
  sluice::pool_service sluice::protocol sluice::state sluice::stats sluice::tenants sluice::worker)
