foreach(format IN ITEMS input encoding perfetto pytorch meter text json csv prometheus)
  add_subdirectory(${format})
endforeach()
