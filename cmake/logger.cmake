optfleet_part(part_logger logger part_common PkgConfig::SQLITE)

if(OPTFLEET_TESTS)
    add_executable(logger-bench tests/c/logger/bench/main.c)
    target_link_libraries(logger-bench PRIVATE logger_support)
endif()
