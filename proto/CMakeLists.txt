# warpstring_proto: the generated messages and service stubs.

set(names
  arithmetic distance edit_bits error execution hash min_hash patterns rows search server_info steps
  stream string_service transform)
set(protos)
set(generated)
foreach(name IN LISTS names)
  list(APPEND protos ${CMAKE_CURRENT_SOURCE_DIR}/warpstring/v1/${name}.proto)
  list(APPEND generated ${CMAKE_CURRENT_BINARY_DIR}/warpstring/v1/${name}.pb.cc)
endforeach()
set(service ${CMAKE_CURRENT_BINARY_DIR}/warpstring/v1/string_service.grpc.pb.cc)
# Ninja must know that the headers change too, or one build mixes objects of two layouts.
list(TRANSFORM generated REPLACE "cc$" h OUTPUT_VARIABLE headers)
string(REGEX REPLACE "cc$" h service_header ${service})

add_custom_command(
  OUTPUT ${generated} ${headers} ${service} ${service_header}
  COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR} --cpp_out=. ${protos}
  COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR} --grpc_out=.
          --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>
          ${CMAKE_CURRENT_SOURCE_DIR}/warpstring/v1/string_service.proto
  DEPENDS ${protos}
  COMMENT "Generating C++ from proto/"
  VERBATIM)

add_library(warpstring_proto STATIC ${generated} ${service})
target_include_directories(warpstring_proto SYSTEM PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}>)
target_link_libraries(warpstring_proto PUBLIC protobuf::libprotobuf gRPC::grpc++)
set_target_properties(warpstring_proto PROPERTIES UNITY_BUILD OFF) # Its files share static names.
