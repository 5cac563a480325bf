sluice_test(etcd sluice::etcd sluice::server)
