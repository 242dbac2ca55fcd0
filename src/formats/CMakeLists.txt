foreach(format IN ITEMS input encoding perfetto pytorch meter text json csv html diff prometheus state screen
                       columns part)
  add_subdirectory(${format})
endforeach()
