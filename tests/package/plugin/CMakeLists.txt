cmake_minimum_required(VERSION 3.25)
project(text LANGUAGES CXX)

find_package(spool REQUIRED COMPONENTS plugin)
spool_add_plugin(text text.cc)
