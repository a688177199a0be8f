cmake_minimum_required(VERSION 3.25)
project(spool VERSION 0.1.0 DESCRIPTION "java.util.concurrent as a service" LANGUAGES C CXX)

option(SPOOL_BUILD_DAEMON "Build spoold, the client and the CLI as well as the library"
       ${PROJECT_IS_TOP_LEVEL})
option(BUILD_TESTING "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(SPOOL_BUILD_BENCHMARKS "Build the benchmarks and their peers" OFF)

include(GNUInstallDirs)
include(deploy/cmake/compiler.cmake)

add_subdirectory(core)
if(SPOOL_BUILD_DAEMON)
  add_subdirectory(proto)
  add_subdirectory(server)
  add_subdirectory(client)
endif()

if(BUILD_TESTING AND PROJECT_IS_TOP_LEVEL)
  enable_testing()
  add_subdirectory(tests)
endif()
if(SPOOL_BUILD_BENCHMARKS)
  add_subdirectory(tests/bench)
endif()
