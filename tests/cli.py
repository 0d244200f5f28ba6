"""Run the real command line, as a user does."""

import subprocess
import sys

BENCHSEAL = (sys.executable, "-m", "benchseal")


def benchseal(*arguments, expect=0, **options):
    done = subprocess.run([*BENCHSEAL, *map(str, arguments)], capture_output=True, text=True, **options)
    assert "Traceback (most recent call last)" not in done.stderr, done.stderr
    assert done.returncode == expect, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done


def sets(*assignments):
    return [part for assignment in assignments for part in ("--set", assignment)]
