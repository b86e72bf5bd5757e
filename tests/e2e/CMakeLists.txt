# pytest, driving the programs. Python3_EXECUTABLE needs grpcio, protobuf, pytest and xxhash.

find_package(Python3 3.11 REQUIRED COMPONENTS Interpreter)

# In the build folder, so that a bundle can take them to a machine without protoc.
set(stubs ${CMAKE_CURRENT_BINARY_DIR}/stubs)
file(GLOB protos CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/proto/warpstring/v1/*.proto)
add_custom_command(
  OUTPUT ${stubs}/warpstring/v1/string_service_pb2_grpc.py
  COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/stubs.py ${stubs}
          $<TARGET_FILE:protobuf::protoc> $<TARGET_FILE:gRPC::grpc_python_plugin>
  DEPENDS stubs.py ${protos}
  COMMENT "Generating Python from proto/"
  VERBATIM)
add_custom_target(e2e_stubs ALL DEPENDS ${stubs}/warpstring/v1/string_service_pb2_grpc.py)

add_test(NAME e2e COMMAND Python3::Interpreter -B -m pytest --quiet ${CMAKE_CURRENT_SOURCE_DIR}
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(e2e PROPERTIES
  COST 1000  # The longest, so it starts first.
  TIMEOUT 1800
  ENVIRONMENT "WARPSTRING_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY};WARPSTRING_STUBS=${stubs}")
