# Writes the public headers as three C strings for ffi.cdef, each after the headers it includes.
cmake_minimum_required(VERSION 3.18)

function(append_header name)
  get_property(seen GLOBAL PROPERTY seen_${name})
  if(seen)
    return()
  endif()
  set_property(GLOBAL PROPERTY seen_${name} TRUE)
  file(READ ${INCLUDE}/${name} text)
  string(REGEX MATCHALL "xperf/[a-z_]+\\.h" included "${text}")
  foreach(other ${included})
    append_header(${other})
  endforeach()
  string(REGEX REPLACE "(//|#)[^\n]*" "" text "${text}")
  string(REGEX REPLACE "[ \n]+" " " text "${text}")
  file(APPEND ${OUTPUT} "\"${text}\\n\"\n")
endfunction()

# What lua/xperf/core/basics.lua declares.
file(WRITE ${OUTPUT} "const char xp_basic_declarations[] =\n")
foreach(name cell_text counter counts data_source destination file signals table text tsc workload)
  append_header(xperf/${name}.h)
endforeach()

# What lua/xperf/core/reading.lua adds.
file(APPEND ${OUTPUT} ";\nconst char xp_reading_declarations[] =\n")
foreach(name collector columns compat graph json losses printer render renewal sample_rows)
  append_header(xperf/${name}.h)
endforeach()

file(APPEND ${OUTPUT} ";\nconst char xp_other_declarations[] =\n")
file(GLOB headers RELATIVE ${INCLUDE} ${INCLUDE}/xperf/*.h)
foreach(header ${headers})
  append_header(${header})
endforeach()
file(APPEND ${OUTPUT} ";\n")
