"""Run with --help."""

import sys

from dam_ibp.cli.evaluate import main

if __name__ == "__main__":
    sys.exit(main())
