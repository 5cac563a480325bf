cmake_minimum_required(VERSION 3.22)
project(embed_client CXX)

find_package(sluice REQUIRED)
add_executable(embed_client main.cpp)
target_link_libraries(embed_client PRIVATE sluice::client)
