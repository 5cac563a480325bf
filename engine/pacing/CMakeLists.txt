if(SLUICE_SERVER)
  sluice_library(pacing PUBLIC sluice::tables)
endif()
