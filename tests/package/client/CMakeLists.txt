cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

find_package(spool REQUIRED COMPONENTS client)

add_executable(consumer main.cc)
target_link_libraries(consumer PRIVATE spool::client)
