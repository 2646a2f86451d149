"""Log lines on standard output."""

import logging
import sys


def init_logging(level: int = logging.INFO, logger: logging.Logger | None = None) -> None:
    """Makes a logger, by default the root, print to standard output."""
    handler = logging.StreamHandler(sys.stdout)
    handler.setLevel(level)
    handler.setFormatter(logging.Formatter("%(asctime)s %(name)s] %(message)s", "%m%d %H:%M:%S"))
    logger = logger or logging.getLogger()
    logger.setLevel(level)
    logger.addHandler(handler)
