# Compiles each engine/**/NAME.bpf.c for the kernel, and embeds the object as `xp_NAME_bpf`.
# Sets `bpf_images` to the C files that hold them. Only the build needs clang: the objects adapt to the
# running kernel through its BTF.
find_program(CLANG clang REQUIRED)
find_program(LLVM_STRIP llvm-strip REQUIRED)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  set(bpf_architecture arm64)
else()
  set(bpf_architecture x86)
endif()
set(bpf_flags -target bpf -mcpu=v3 -O2 -g -Wall -Wextra -Wno-unused-parameter -ffreestanding
  -D__TARGET_ARCH_${bpf_architecture} -I${PROJECT_SOURCE_DIR}/engine -I${PROJECT_SOURCE_DIR}/engine/include
  -idirafter ${CMAKE_SYSROOT}/usr/include/${CMAKE_LIBRARY_ARCHITECTURE} -idirafter ${CMAKE_SYSROOT}/usr/include
  -fdebug-prefix-map=${PROJECT_SOURCE_DIR}=.)
if(XPERF_WERROR)
  list(APPEND bpf_flags -Werror)
endif()
# For the linter, since these files have no entry in the compilation database.
list(JOIN bpf_flags "\n" listed_flags)
file(WRITE ${PROJECT_BINARY_DIR}/bpf/flags "${listed_flags}\n")

file(GLOB_RECURSE bpf_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/engine/*.bpf.c)
set(bpf_images "")
foreach(source ${bpf_sources})
  get_filename_component(name ${source} NAME_WE)
  set(object ${PROJECT_BINARY_DIR}/bpf/${name}.o)
  add_custom_command(OUTPUT ${object} COMMENT "Building BPF object ${name}.o"
    DEPENDS ${source} DEPFILE ${object}.d VERBATIM
    COMMAND ${CLANG} ${bpf_flags} -MD -MF ${object}.d -c ${source} -o ${object}
    COMMAND ${LLVM_STRIP} --strip-debug ${object})
  set(image ${PROJECT_BINARY_DIR}/bpf/${name}_image.c)
  configure_file(${PROJECT_SOURCE_DIR}/cmake/bpf_image.c.in ${image} @ONLY)
  set_source_files_properties(${image} PROPERTIES OBJECT_DEPENDS ${object})
  list(APPEND bpf_images ${image})
endforeach()
