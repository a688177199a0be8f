find_package(gRPC CONFIG REQUIRED)
find_package(OpenSSL 3 REQUIRED)

# Tokens and certificates know nothing of gRPC, so that the sanitizers can run their tests.
add_library(spool_credentials STATIC certificates.cc tcp_access.cc token.cc x509.cc)
target_link_libraries(spool_credentials PUBLIC spool_host OpenSSL::Crypto)

add_library(spool_listeners STATIC listeners.cc token_gate.cc)
target_link_libraries(spool_listeners PUBLIC spool_credentials
                      PRIVATE spool_proto gRPC::grpc++_reflection)
