# liboptfleet, shared and static, with its header and its pkg-config and CMake package files.
include(CMakePackageConfigHelpers)

if(NOT OPTFLEET_LLVM_MAJOR)
    set(OPTFLEET_LLVM_MAJOR 22)
endif()
optfleet_part(part_client client part_common)
# A wheel's prefix is a temporary folder, where nothing may be looked for later.
set(home_prefix $<IF:$<BOOL:${SKBUILD}>,/usr/local,${CMAKE_INSTALL_PREFIX}>)
target_compile_definitions(part_client PRIVATE OPTFLEET_PREFIX="${home_prefix}"
                           OPTFLEET_LLVM_MAJOR=${OPTFLEET_LLVM_MAJOR}
                           OPTFLEET_LLVM_CLANG="${OPTFLEET_LLVM_BINDIR}/clang")

# One object whose only global symbols are the public ones, so that a program that links the static
# library may have a list_append() of its own.
set(whole ${PROJECT_BINARY_DIR}/optfleet.o)
add_custom_command(
    OUTPUT ${whole}
    COMMAND ${CMAKE_LINKER} -r -o ${whole} --whole-archive $<TARGET_FILE:part_client>
            --no-whole-archive $<TARGET_FILE:part_common>
    COMMAND ${CMAKE_OBJCOPY} --localize-hidden ${whole}
    DEPENDS part_client part_common)
add_custom_target(whole_client DEPENDS ${whole})
add_library(optfleet_shared SHARED ${whole})
add_library(optfleet_static STATIC ${whole})
foreach(library optfleet_shared optfleet_static)
    add_dependencies(${library} whole_client)
    target_link_libraries(${library} PRIVATE PkgConfig::COMMON Threads::Threads m ${CMAKE_DL_LIBS})
    set_target_properties(${library} PROPERTIES OUTPUT_NAME optfleet LINKER_LANGUAGE C
                          ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
endforeach()
set_target_properties(optfleet_shared PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)

list(JOIN COMMON_LDFLAGS " " private_libraries)
file(RELATIVE_PATH up_to_prefix /prefix/${CMAKE_INSTALL_LIBDIR}/pkgconfig /prefix)
configure_file(cmake/optfleet.pc.in optfleet.pc @ONLY)
configure_file(cmake/optfleet-config.cmake.in optfleet-config.cmake @ONLY)
write_basic_package_version_file(optfleet-config-version.cmake COMPATIBILITY AnyNewerVersion)

install(TARGETS optfleet_shared optfleet_static DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT c)
install(DIRECTORY client/include/ common/include/ DESTINATION include COMPONENT c)
install(FILES ${PROJECT_BINARY_DIR}/optfleet.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig
        COMPONENT c)
install(FILES ${PROJECT_BINARY_DIR}/optfleet-config.cmake
              ${PROJECT_BINARY_DIR}/optfleet-config-version.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/optfleet COMPONENT c)
