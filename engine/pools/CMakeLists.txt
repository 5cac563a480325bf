if(SLUICE_SERVER)
  sluice_library(pools)
endif()
