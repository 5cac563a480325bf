sluice_test(server sluice::server)
if(SLUICE_SANITIZE)
  target_compile_definitions(server_test PRIVATE SLUICE_SANITIZED)
endif()
