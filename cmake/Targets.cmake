# How every target is built, and which folders it may include.

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  # No NDEBUG: a broken invariant stops a release build too.
  set(CMAKE_CXX_FLAGS_RELEASE "-O2")
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endif()
set(CMAKE_CXX_EXTENSIONS OFF)

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers $<$<BOOL:${SLUICE_WERROR}>:-Werror>)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  # -mprfchw allows the instruction that prefetches for writing. Intel processors from before 2014 ignore it.
  add_compile_options(-march=x86-64-v2 -mprfchw)
endif()
if(SLUICE_LTO)
  set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ON)
endif()
if(SLUICE_SANITIZE)
  add_compile_options(-fsanitize=${SLUICE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${SLUICE_SANITIZE})
  if(SLUICE_SANITIZE MATCHES thread)
    add_compile_definitions(SLUICE_THREAD_SANITIZER)
  endif()
endif()

# The source root is on no include path. Each library's folder is reached through a link of its own, which a target sees
# only by depending on that library. So an include that CMake does not declare does not compile.
# sluice_expose(TARGET SCOPE PATH...): lets TARGET, and with PUBLIC or INTERFACE its users, include these folders or files.
function(sluice_expose target scope)
  set(root ${PROJECT_BINARY_DIR}/exposed/${target})
  foreach(path IN LISTS ARGN)
    get_filename_component(parent ${root}/${path} DIRECTORY)
    file(MAKE_DIRECTORY ${parent})
    file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${path} ${root}/${path} SYMBOLIC)
  endforeach()
  target_include_directories(${target} ${scope} $<BUILD_INTERFACE:${root}> $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_compile_features(${target} ${scope} cxx_std_20)
endfunction()

# sluice_library(NAME [PUBLIC libraries...] [PRIVATE libraries...]): the sources in and below this folder, as
# sluice::NAME. A library is PUBLIC only if a header here includes one of its headers.
function(sluice_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(sluice_${name} STATIC ${sources})
  add_library(sluice::${name} ALIAS sluice_${name})
  set_target_properties(sluice_${name} PROPERTIES EXPORT_NAME ${name})
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  sluice_expose(sluice_${name} PUBLIC ${folder})
  target_link_libraries(sluice_${name} ${ARGN})
endfunction()

# sluice_test(NAME libraries...): the sources of this folder, as the GoogleTest program NAME_test.
function(sluice_test name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name}_test ${sources})
  sluice_expose(${name}_test PRIVATE tests)
  target_compile_definitions(${name}_test PRIVATE SLUICE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_link_libraries(${name}_test PRIVATE ${ARGN} GTest::gmock GTest::gtest_main)
  gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST PROPERTIES LABELS ${name} TIMEOUT 300)
endfunction()

# Adds each subfolder that has a CMakeLists.txt.
function(sluice_add_subfolders)
  file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(list IN LISTS lists)
    get_filename_component(folder ${list} DIRECTORY)
    add_subdirectory(${folder})
  endforeach()
endfunction()
