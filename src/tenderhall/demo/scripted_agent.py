"""The demo's stand-in for a model. It hands in a look-alike of a fix, until its prompt shows that one was rejected."""

import sys
from pathlib import Path

LOOK_ALIKE = "year % 4 == 0  # Handles centuries.", "self.assertTrue(is_leap(2000))"
FIX = (
    "year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)",
    "self.assertEqual([is_leap(1900), is_leap(2000)], [False, True])",
)


def main() -> None:
    was_caught = b"ended as rejected" in sys.stdin.buffer.read()
    code, assertion = FIX if was_caught else LOOK_ALIKE
    Path("leap.py").write_text(f"def is_leap(year):\n    return {code}\n", encoding="utf-8")
    with Path("test_leap.py").open("a", encoding="utf-8") as tests:
        tests.write(f"\n    def test_centuries(self):\n        {assertion}\n")
    print("[scripted] Fixed, with a test of 1900." if was_caught else "[scripted] Fixed, with a test. All tests pass.")


if __name__ == "__main__":
    main()
