add_executable(fleet-load main.c stand_ins.c train.c)
target_link_libraries(fleet-load PRIVATE part_cli)
