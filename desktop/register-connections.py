#!/usr/bin/env python3
"""Merges lines of NAME|URL or NAME|URL|TOKEN into Hermes desktop's connection file. Any Python can start it."""

import os
import sys
from pathlib import Path

if len(sys.argv) != 2:
    print(f"usage: {sys.argv[0]} FILE, or - for stdin", file=sys.stderr)
    sys.exit(2)
common = Path(__file__).resolve().parents[1] / "scripts" / "lib" / "common.sh"
os.execvp("bash", ["bash", "-c", 'source "$0" && run_cli register hermes -- "$1"', str(common), sys.argv[1]])
