cmake_minimum_required(VERSION 3.22)
project(embed_engine CXX)

find_package(sluice REQUIRED)
add_executable(embed_engine main.cpp)
target_link_libraries(embed_engine PRIVATE sluice::engine)
