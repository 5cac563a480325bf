find_library(URING_LIBRARY uring REQUIRED)
sluice_library(loop PUBLIC sluice::net PRIVATE ${URING_LIBRARY})
