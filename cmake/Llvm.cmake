# Defines the targets `llvm` and `allocator`. LLVM's own CMake package needs a C++ compiler and the
# development files of all its optional libraries, so this asks llvm-config instead.
set(OPTFLEET_LLVM "" CACHE STRING "An LLVM major version, prefix or llvm-config (default: 22)")
option(OPTFLEET_STATIC_LLVM "Link LLVM statically where possible: its passes run faster" ON)

if(OPTFLEET_LLVM MATCHES "^[0-9]+$")
    find_program(llvm_config NAMES llvm-config-${OPTFLEET_LLVM} NO_CACHE)
elseif(IS_DIRECTORY "${OPTFLEET_LLVM}")
    find_program(llvm_config llvm-config PATHS ${OPTFLEET_LLVM}/bin NO_DEFAULT_PATH NO_CACHE)
elseif(OPTFLEET_LLVM)
    find_program(llvm_config ${OPTFLEET_LLVM} NO_CACHE)
else()
    find_program(llvm_config NAMES llvm-config-22 llvm-config-21 llvm-config-20 llvm-config-19
                 llvm-config NO_CACHE)
endif()

function(ask_llvm result)
    execute_process(COMMAND ${llvm_config} ${ARGN} OUTPUT_VARIABLE answer ERROR_QUIET
                    OUTPUT_STRIP_TRAILING_WHITESPACE RESULT_VARIABLE failed)
    if(failed)
        set(answer "")
    endif()
    set(${result} "${answer}" PARENT_SCOPE)
endfunction()

ask_llvm(llvm_version --version)
if(NOT llvm_version OR llvm_version VERSION_LESS 19)
    message(FATAL_ERROR "The worker needs LLVM 19 or later, and found '${llvm_version}'. Run "
            "deploy/install-deps.sh, or name a prefix with -DOPTFLEET_LLVM=PATH, or leave the "
            "worker out with -DOPTFLEET_WORKER=OFF.")
endif()
string(REGEX MATCH "^[0-9]+" OPTFLEET_LLVM_MAJOR ${llvm_version})
ask_llvm(llvm_includes --includedir)
ask_llvm(llvm_folder --libdir)
ask_llvm(OPTFLEET_LLVM_BINDIR --bindir)
ask_llvm(llvm_asserts --assertion-mode)

add_library(llvm INTERFACE)
target_include_directories(llvm SYSTEM INTERFACE ${llvm_includes})
target_compile_definitions(llvm INTERFACE OPTFLEET_LLVM_ASSERTS=$<BOOL:${llvm_asserts}>
                           OPTFLEET_LLVM_BINDIR="${OPTFLEET_LLVM_BINDIR}")

# See worker/ir/no_files.c.
foreach(call RunPasses TargetMachineEmitToMemoryBuffer WriteBitcodeToMemoryBuffer LinkModules2)
    target_link_options(llvm INTERFACE LINKER:--wrap=LLVM${call})
endforeach()

set(components all-targets analysis bitreader bitwriter core irreader linker object passes)
if(OPTFLEET_STATIC_LLVM AND NOT OPTFLEET_SANITIZE)
    ask_llvm(llvm_files --link-static --libfiles ${components})
endif()
if(llvm_files)
    ask_llvm(llvm_system --link-static --system-libs)
    separate_arguments(llvm_files UNIX_COMMAND "${llvm_files}")
    separate_arguments(llvm_system UNIX_COMMAND "${llvm_system}")
    # Only tools use these, and a worker host should not need them.
    list(FILTER llvm_system EXCLUDE REGEX "z3|xml2|edit|curl|tinfo")
    target_link_libraries(llvm INTERFACE ${llvm_files} ${llvm_system} stdc++)
    target_link_options(llvm INTERFACE LINKER:--gc-sections
        LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=reallocarray,--wrap=free)
    target_compile_definitions(llvm INTERFACE OPTFLEET_STATIC_LLVM=1)
    find_program(lld ld.lld PATHS ${OPTFLEET_LLVM_BINDIR} NO_DEFAULT_PATH NO_CACHE)
    if(lld)
        target_link_options(llvm INTERFACE -B${OPTFLEET_LLVM_BINDIR} -fuse-ld=lld)
    endif()
    message(STATUS "LLVM ${llvm_version}, static")
else()
    ask_llvm(llvm_files --libfiles ${components})
    separate_arguments(llvm_files UNIX_COMMAND "${llvm_files}")
    target_link_libraries(llvm INTERFACE ${llvm_files})
    target_link_options(llvm INTERFACE LINKER:-rpath,${llvm_folder})
    target_compile_definitions(llvm INTERFACE OPTFLEET_STATIC_LLVM=0)
    message(STATUS "LLVM ${llvm_version}, shared")
endif()

# For what lies outside the workspace, such as code generation.
add_library(allocator INTERFACE)
find_library(jemalloc NAMES libjemalloc_pic.a NO_CACHE)
if(jemalloc AND llvm_system)
    target_link_libraries(allocator INTERFACE ${jemalloc} m)
    target_link_options(allocator INTERFACE LINKER:--undefined=malloc)
endif()
