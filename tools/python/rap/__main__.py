"""The command that pip installs."""

import os
import signal
import sys

from rap._native import native_file


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and that is inherited
    os.execv(native_file("bin", "rap"), ["rap", *sys.argv[1:]])


if __name__ == "__main__":
    main()
