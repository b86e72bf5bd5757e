cmake_minimum_required(VERSION 3.25)
project(redact LANGUAGES CXX)

find_package(warpstring 0.1 REQUIRED)

add_executable(redact redact.cc)
target_link_libraries(redact PRIVATE warpstring::client)
