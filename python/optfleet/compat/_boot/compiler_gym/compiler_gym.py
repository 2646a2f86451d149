"""Found first by the child processes of a script that `python -m optfleet.compat` runs."""

import sys

import optfleet.compat

sys.modules[__name__] = optfleet.compat
