# Each FOLDER/NAME_test.c is one program and one ctest entry. A folder's other files are shared by
# its tests.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_compile_definitions(SOURCE_FOLDER="${PROJECT_SOURCE_DIR}" BUILD_FOLDER="${PROJECT_BINARY_DIR}"
                        LLVM_BIN_FOLDER="${OPTFLEET_LLVM_BINDIR}")

foreach(part common broker logger worker client)
    if(NOT TARGET part_${part})
        continue()
    endif()
    file(GLOB tests CONFIGURE_DEPENDS ${part}/*_test.c)
    file(GLOB support CONFIGURE_DEPENDS ${part}/*.c)
    list(FILTER support EXCLUDE REGEX "_test\\.c$")
    add_library(${part}_support STATIC check.c ${support})
    target_link_libraries(${part}_support PUBLIC part_${part})
    add_custom_target(${part}_tests)
    foreach(source ${tests})
        get_filename_component(name ${source} NAME_WE)
        add_executable(${part}_${name} ${source})
        target_link_libraries(${part}_${name} PRIVATE ${part}_support)
        add_dependencies(${part}_tests ${part}_${name})
        add_test(NAME ${part}_${name} COMMAND ${part}_${name})
        set_tests_properties(${part}_${name} PROPERTIES TIMEOUT 600)
    endforeach()
endforeach()

# The simulated fleet has the real ends of the log.
target_link_libraries(broker_support PUBLIC part_client part_logger)

add_executable(logger-bench logger/bench/main.c)
target_link_libraries(logger-bench PRIVATE logger_support)
set_target_properties(logger-bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
