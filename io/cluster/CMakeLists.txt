find_package(OpenSSL REQUIRED)
sluice_library(cluster PUBLIC sluice::admin sluice::base sluice::stats sluice::worker PRIVATE sluice::state OpenSSL::Crypto)
# A node is told what etcd says, and never calls it.
sluice_expose(sluice_cluster PUBLIC io/etcd/client.h io/etcd/membership.h)
