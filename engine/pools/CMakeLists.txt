if(SLUICE_SERVER)
  sluice_library(pools PUBLIC sluice::tables)
endif()
