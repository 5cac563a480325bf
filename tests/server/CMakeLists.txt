sluice_test(server sluice::server)
target_compile_definitions(server_test PRIVATE $<$<BOOL:${SLUICE_SANITIZE}>:SLUICE_SANITIZED>)
