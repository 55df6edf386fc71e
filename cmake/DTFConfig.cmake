# find_package(DTF [COMPONENTS Runtime Compiler]) gives DTF::Runtime and DTF::Compiler, as far as
# they are installed.
foreach(part Runtime Compiler)
  set(DTF_${part}_FOUND FALSE)
  if(EXISTS "${CMAKE_CURRENT_LIST_DIR}/DTF${part}.cmake")
    include("${CMAKE_CURRENT_LIST_DIR}/DTF${part}.cmake")
    set(DTF_${part}_FOUND TRUE)
  endif()
endforeach()

foreach(part IN LISTS DTF_FIND_COMPONENTS)
  if(DTF_FIND_REQUIRED_${part} AND NOT DTF_${part}_FOUND)
    set(DTF_FOUND FALSE)
    set(DTF_NOT_FOUND_MESSAGE "dtf's component ${part} is not installed")
  endif()
endforeach()
