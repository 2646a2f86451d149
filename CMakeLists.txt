cmake_minimum_required(VERSION 3.20)
project(optfleet VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "LLVM pass-ordering environments served by a fleet of workers")

option(OPTFLEET_WORKER "Build the worker, the only part that needs LLVM" ON)
option(OPTFLEET_TESTS "Build the C tests and examples" ON)
option(OPTFLEET_WERROR "Treat warnings as errors" OFF)
option(OPTFLEET_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# The build tree has the shape of an installed one, so each part finds the others the same way.
set(CMAKE_INSTALL_LIBDIR lib CACHE PATH "Folder of the libraries, under the prefix")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/programs ${PROJECT_BINARY_DIR}/share/optfleet SYMBOLIC)
install(DIRECTORY programs/ DESTINATION share/optfleet COMPONENT runtime)

add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wno-missing-field-initializers
                    $<$<BOOL:${OPTFLEET_WERROR}>:-Werror>)
add_compile_definitions(_GNU_SOURCE OPTFLEET_VERSION="${PROJECT_VERSION}")
include_directories(${PROJECT_SOURCE_DIR} common/include client/include)
if(OPTFLEET_SANITIZE)
    add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all
                        -fno-omit-frame-pointer)
    add_link_options(-fsanitize=address,undefined)
endif()

include(cmake/Dependencies.cmake)

# optfleet_part(NAME FOLDER): the objects of every C file under FOLDER but its main.c.
function(optfleet_part name folder)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.c)
    list(FILTER sources EXCLUDE REGEX "/main\\.c$")
    add_library(${name} STATIC ${sources})
    target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()

optfleet_part(part_common common PkgConfig::COMMON Threads::Threads m ${CMAKE_DL_LIBS})
optfleet_part(part_broker broker part_common PkgConfig::HTTP PkgConfig::LMDB)
optfleet_part(part_log log part_common PkgConfig::SQLITE)
optfleet_part(part_logger logger part_log part_client)
if(OPTFLEET_WORKER)
    include(cmake/Llvm.cmake)
    optfleet_part(part_worker worker part_common llvm)
    # No caller names these, but they must replace the C and C++ libraries' own.
    target_link_options(part_worker INTERFACE LINKER:--undefined=allocator_use)
    set_source_files_properties(worker/ir/allocator.c PROPERTIES COMPILE_OPTIONS -fno-builtin)
    add_executable(optfleet-worker worker/main.c)
    target_link_libraries(optfleet-worker PRIVATE part_worker allocator)
    install(TARGETS optfleet-worker DESTINATION bin COMPONENT runtime)
endif()
include(cmake/Client.cmake)

optfleet_part(part_cli cli part_broker part_logger part_client)
add_executable(optfleet cli/main.c)
target_link_libraries(optfleet PRIVATE part_cli)
install(TARGETS optfleet DESTINATION bin COMPONENT runtime)

include(cmake/Python.cmake)

if(OPTFLEET_TESTS)
    add_executable(episode examples/episode.c)
    target_link_libraries(episode PRIVATE optfleet_shared)
    enable_testing()
    add_subdirectory(tests/c)
    add_subdirectory(tests/fuzz)
    add_subdirectory(tests/soak)
endif()
