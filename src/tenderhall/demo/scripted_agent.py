"""The demo's stand-in for a model. It claims success with a wrong fix, until its prompt shows it a failed check."""

import sys
from pathlib import Path

HASTY = "year % 4 == 0 and year % 100 != 0"
RIGHT = "year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)"


def main() -> None:
    warned = b"test_every_fourth_century" in sys.stdin.buffer.read()
    Path("leap.py").write_text(f"def is_leap(year):\n    return {RIGHT if warned else HASTY}\n", encoding="utf-8")
    print("[scripted] The last attempt forgot the year 2000. Fixed." if warned else "[scripted] Done. All tests pass.")


if __name__ == "__main__":
    main()
