"""The command line's entry point."""

import os
import sys

from bayesnorm.cli.process import configure_process


def main() -> None:
    """Run one command, and exit with its status."""
    configure_process()
    from bayesnorm.cli.main import run

    # Everything is flushed and closed by now, and tearing down the libraries takes time.
    os._exit(run(sys.argv[1:]))


if __name__ == "__main__":
    main()
