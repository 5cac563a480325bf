find_package(OpenSSL REQUIRED)
sluice_library(cluster PUBLIC sluice::admin sluice::base sluice::etcd sluice::stats sluice::worker
  PRIVATE sluice::state OpenSSL::Crypto)
