"""Print docs/commands.md, which is each command's own help: make docs"""

import os
import subprocess
import sys

from aimed_cli.cli.main import COMMANDS

HEAD = """\
# Commands

This page is generated from the help by `make docs`. Results go to standard output; progress,
notes and errors go to standard error. `aimed --install-completion` sets up your shell's completion.

| Exit code | Meaning |
|---|---|
| 0 | Done |
| 1 | Bad data, or a failure while running |
| 2 | Bad options |
| 130, 143 | Interrupted, terminated |
| 141 | The reader of standard output closed it |
"""


def help_of(*command):
    plain = {"PATH": os.environ["PATH"], "COLUMNS": "100", "PYTHONUTF8": "1"}
    program = [sys.executable, "-m", "aimed_cli", *command, "--help"]
    text = subprocess.run(program, env=plain, capture_output=True, check=True).stdout.decode()
    return "\n".join(line.rstrip() for line in text.splitlines()).strip("\n")


if __name__ == "__main__":
    print(f"{HEAD}\n```text\n{help_of()}\n```")
    for name in COMMANDS:
        print(f"\n## {name}\n\n```text\n{help_of(name)}\n```")
