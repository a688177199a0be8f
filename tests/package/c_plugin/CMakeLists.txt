cmake_minimum_required(VERSION 3.25)
project(plain LANGUAGES C)

find_package(spool REQUIRED COMPONENTS plugin)
spool_add_plugin(plain ../../server/plugins/fixtures/plain.c)
set_target_properties(plain PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_compile_options(plain PRIVATE -Wall -Wextra -Wpedantic -Werror)
