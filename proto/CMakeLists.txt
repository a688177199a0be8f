find_package(absl CONFIG REQUIRED)
find_package(Protobuf REQUIRED)
find_package(gRPC CONFIG REQUIRED)

# gRPC's own health.proto is compiled in, so that reflection can describe the health service.
find_path(GRPC_PROTO_DIR grpc/health/v1/health.proto PATH_SUFFIXES share/grpc-proto REQUIRED)

add_library(spool_proto STATIC)
add_library(spool::proto ALIAS spool_proto)
set_target_properties(spool_proto PROPERTIES EXPORT_NAME proto UNITY_BUILD ON UNITY_BUILD_MODE GROUP
                                             POSITION_INDEPENDENT_CODE ON)
target_link_libraries(spool_proto PUBLIC gRPC::grpc++ protobuf::libprotobuf)
target_include_directories(spool_proto SYSTEM PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}>
                                                     $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

# Generates the messages and stubs of ROOT/NAME.proto.
function(spool_generate root name)
  set(stem ${CMAKE_CURRENT_BINARY_DIR}/${name})
  add_custom_command(
    OUTPUT ${stem}.pb.h ${stem}.pb.cc ${stem}.grpc.pb.h ${stem}.grpc.pb.cc
    COMMAND protobuf::protoc -I ${root} --cpp_out=. --grpc_out=.
            --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin> ${name}.proto
    DEPENDS ${root}/${name}.proto
    VERBATIM)
  target_sources(spool_proto PRIVATE ${stem}.pb.cc ${stem}.grpc.pb.cc)
  # The stubs are mostly gRPC's headers, which one translation unit reads once.
  set_source_files_properties(${stem}.grpc.pb.cc PROPERTIES UNITY_GROUP stubs)
  cmake_path(GET name PARENT_PATH folder)
  install(FILES ${stem}.pb.h ${stem}.grpc.pb.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/${folder})
endfunction()

foreach(name plugin pool refusal schedule task)
  spool_generate(${CMAKE_CURRENT_SOURCE_DIR} spool/v1/${name})
endforeach()
spool_generate(${GRPC_PROTO_DIR} grpc/health/v1/health)

install(TARGETS spool_proto EXPORT spool_client)
install(DIRECTORY spool DESTINATION ${CMAKE_INSTALL_DATADIR}/spool/proto)

add_subdirectory(cron)
add_subdirectory(text)
