"""The ``whorls`` command."""

import sys

from . import _native


def main() -> int:
    """Run the command with the arguments of this process."""
    return _native.command(["whorls", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
