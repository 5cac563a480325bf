find_library(URING_LIBRARY uring REQUIRED)
sluice_library(loop PRIVATE ${URING_LIBRARY})
