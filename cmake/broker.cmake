optfleet_part(part_broker broker part_common)
