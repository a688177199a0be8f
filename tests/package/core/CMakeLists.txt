cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

if(SPOOL_URL)
  include(FetchContent)
  FetchContent_Declare(spool GIT_REPOSITORY ${SPOOL_URL} GIT_TAG main)
  FetchContent_MakeAvailable(spool)
else()
  find_package(spool 0.1 REQUIRED COMPONENTS core)
endif()

add_executable(consumer main.cc)
target_link_libraries(consumer PRIVATE spool::core)
