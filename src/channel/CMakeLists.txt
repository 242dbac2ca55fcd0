wattline_layer(channel
  SOURCES cell_reader.cpp clock.cpp descriptor.cpp messages.cpp reader.cpp segment.cpp session.cpp
          system.cpp writer.cpp
  USES model Threads::Threads
  TESTS channel_test.cpp)
target_include_directories(channel SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
