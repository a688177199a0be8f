find_package(PkgConfig REQUIRED)
pkg_check_modules(httplib REQUIRED IMPORTED_TARGET GLOBAL cpp-httplib)
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET GLOBAL prometheus-cpp-core)

add_library(spool_metrics STATIC exposition.cc metrics_server.cc)
target_link_libraries(spool_metrics PUBLIC spool_host
                      PRIVATE PkgConfig::httplib PkgConfig::prometheus)
