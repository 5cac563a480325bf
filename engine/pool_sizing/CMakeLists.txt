if(SLUICE_SERVER)
  sluice_library(pool_sizing PUBLIC sluice::pools)
endif()
