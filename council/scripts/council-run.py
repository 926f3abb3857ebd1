#!/usr/bin/env python3
"""Holds a trip on COUNCIL_API, or else on Ollama. Any Python can start it."""

import os
import shutil
import sys
from pathlib import Path

root = Path(__file__).resolve().parents[2]
command = shutil.which(root / ".venv" / "bin" / "tenderhall") or shutil.which("tenderhall")
if command is None:
    sys.exit(f"error: Tenderhall is not installed; run {root}/bootstrap.sh")
os.execv(command, [command, "council", "script-council-run", *sys.argv[1:]])
