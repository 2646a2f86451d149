optfleet_part(part_logger logger part_common PkgConfig::SQLITE)
