# Built by run.py, which has clang add libFuzzer's coverage to every part.
foreach(name decode broker logger)
    add_executable(fuzz-${name} EXCLUDE_FROM_ALL ${name}.c)
    target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
endforeach()
target_link_libraries(fuzz-decode PRIVATE part_common)
target_link_libraries(fuzz-broker PRIVATE part_broker)
target_link_libraries(fuzz-logger PRIVATE part_logger)
