# warpwatch_proto has the messages, and warpwatch_grpc the services.

file(GLOB protos CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/proto/warpwatch/v1/*.proto)
set(generated ${CMAKE_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
foreach(proto ${protos})
  cmake_path(GET proto STEM stem)
  set(out ${generated}/warpwatch/v1/${stem})
  add_custom_command(
    OUTPUT ${out}.pb.cc ${out}.pb.h ${out}.grpc.pb.cc ${out}.grpc.pb.h
    COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR}/proto --cpp_out=${generated}
            --grpc_out=${generated} --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>
            ${proto}
    DEPENDS ${proto} VERBATIM)
  list(APPEND generated_files ${out}.pb.h)
  list(APPEND message_headers <warpwatch/v1/${stem}.pb.h>)
  # Every file defines these two names, so they are renamed to let one unit include all files.
  string(APPEND messages_unit
         "#define schemas ${stem}_schemas\n#define file_default_instances ${stem}_instances\n"
         "#include \"warpwatch/v1/${stem}.pb.cc\"\n#undef schemas\n#undef file_default_instances\n")
  if(stem MATCHES "_service$")
    string(APPEND services_unit "#include \"warpwatch/v1/${stem}.grpc.pb.cc\"\n")
  endif()
endforeach()
file(CONFIGURE OUTPUT ${generated}/messages.cc CONTENT "${messages_unit}")
file(CONFIGURE OUTPUT ${generated}/services.cc CONTENT "${services_unit}")
add_custom_target(warpwatch_generated DEPENDS ${generated_files})

add_library(warpwatch_proto STATIC ${generated}/messages.cc)
add_dependencies(warpwatch_proto warpwatch_generated)
target_include_directories(warpwatch_proto SYSTEM PUBLIC ${generated})
target_link_libraries(warpwatch_proto PUBLIC protobuf::libprotobuf)

add_library(warpwatch_grpc STATIC ${generated}/services.cc)
target_link_libraries(warpwatch_grpc PUBLIC warpwatch_proto gRPC::grpc++)
