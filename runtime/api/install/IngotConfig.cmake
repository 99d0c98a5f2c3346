# find_package(Ingot) gives the target Ingot::ingot.

if(NOT TARGET Ingot::ingot)
  get_filename_component(_ingot_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_library(Ingot::ingot SHARED IMPORTED)
  set_target_properties(Ingot::ingot PROPERTIES
    IMPORTED_LOCATION "${_ingot_prefix}/lib/libingot.so.1"
    IMPORTED_SONAME libingot.so.1
    INTERFACE_INCLUDE_DIRECTORIES "${_ingot_prefix}/include")
  unset(_ingot_prefix)
endif()
