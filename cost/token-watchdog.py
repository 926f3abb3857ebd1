#!/usr/bin/env python3
"""Says, once a day, that the hall has used over TOKEN_WATCHDOG_BUDGET_M million tokens. Any Python can start it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

root = Path(__file__).resolve().parents[1]
command = shutil.which(root / ".venv" / "bin" / "tenderhall") or shutil.which("tenderhall")
if command is None:
    sys.exit(f"error: Tenderhall is not installed; run {root}/bootstrap.sh")
if sys.argv[1:]:
    sys.exit(f"usage: {sys.argv[0]} (it takes no arguments; set TOKEN_WATCHDOG_BUDGET_M)")
try:
    tokens = round(float(os.environ.get("TOKEN_WATCHDOG_BUDGET_M") or 40) * 1e6)
except (ValueError, OverflowError):
    sys.exit("error: TOKEN_WATCHDOG_BUDGET_M must be a number of millions, such as 40 or 0.5")
saving = [command, "schedule", "add", "spending", "--replace", "--name=token-watchdog", f"--tokens={tokens}"]
if failure := subprocess.call(saving, stdout=subprocess.DEVNULL):
    sys.exit(failure)
os.execv(command, [command, "schedule", "run", "--quiet", "token-watchdog"])
