"""optfleet beside the real CompilerGym: the same bitcode, actions and cores, in turns."""
