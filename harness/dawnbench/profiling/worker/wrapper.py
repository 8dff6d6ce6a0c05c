"""Execute a profiler such as nsys, with `{python}` in its command replaced by this Python."""

import os
import shutil
import sys

PYTHON = "{python}"
NOT_INSTALLED = 127

if __name__ == "__main__":
    command = [sys.executable if word == PYTHON else word for word in sys.argv[1:]]
    if not (program := shutil.which(command[0])):
        sys.exit(NOT_INSTALLED)
    os.execv(program, command)
