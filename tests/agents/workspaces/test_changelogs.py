import pytest

from tenderhall_agents.workspaces.merging import changelogs

OLD = "## 1.0\n\n- Old.\n"
THANKS = "  Thanks to all.\n"


def both(base, ours, theirs):
    found = changelogs.with_both(*(text.encode() for text in (base, ours, theirs)))
    return found and found.decode()


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("around", "ours", "theirs", "joined"),
    [
        ("## Next\n\n{}- Old.\n", "- A.\n", "- B.\n", "- A.\n- B.\n"),
        (OLD + "{}", "- A.\n", "- B.\n", "- A.\n- B.\n"),
        (OLD + "{}", f"- A,\n{THANKS}", f"- B,\n{THANKS}", f"- A,\n{THANKS}- B,\n{THANKS}"),
        (OLD + THANKS + "{}", f"- A,\n{THANKS}", f"- B,\n{THANKS}", f"- A,\n{THANKS}- B,\n{THANKS}"),
        ("# Log\n\n{}- Old.\n", "- A.\n\n", "- B.\n\n", "- A.\n\n- B.\n\n"),
        (OLD + "{}", "\n- A.\n", "\n- B.\n", "\n- A.\n\n- B.\n"),
        (OLD + "{}", "- A.\n- B.\n", "- A.\n", "- A.\n- B.\n"),
        ("## Next\n\n{}" + OLD, "- A.\n\n", "- B.\n\n", "- A.\n\n- B.\n\n"),
        ("{}", "# Log\n\n- A.\n", "# Log\n\n- B.\n", "# Log\n\n- A.\n- B.\n"),
        *(
            ("Log\n===\n\n{}" + OLD, f"{heading}\n- A.\n\n", f"{heading}\n- B.\n\n", f"{heading}\n- A.\n- B.\n\n")
            for heading in ("## [Unreleased]\n", "Unreleased\n----------\n", "Unreleased:", "== Unreleased\n")
        ),
        (
            "# Log\n\n{}## 1.0\n\n### Fixed\n\n- Old.\n",
            "## Unreleased\n\n### Added\n\n- A.\n\n### Fixed\n\n- C.\n\n",
            "## Unreleased\n\n### Fixed\n\n- B.\n\n### Removed\n\n- D.\n\n",
            "## Unreleased\n\n### Added\n\n- A.\n\n### Fixed\n\n- C.\n- B.\n\n### Removed\n\n- D.\n\n",
        ),
        ("## Unreleased\n\n{}- Old.\n", "## 1.1\n\n", "- B.\n", "- B.\n\n## 1.1\n\n"),
        ("Next\n++++\n\n{}- Old.\n", "Spring\n++++++\n\n", "- B.\n", "- B.\n\nSpring\n++++++\n\n"),
        ("## Next\n\n{}" + OLD, "**Fixes**\n\n- A.\n\n", "**Fixes**\n\n- B.\n\n", "**Fixes**\n\n- A.\n- B.\n\n"),
    ],
)
def test_the_entries_of_both_sides_are_kept(around, ours, theirs, joined, newline):
    base, *sides, wanted = (around.format(text).replace("\n", newline) for text in ("", ours, theirs, joined))
    assert both(base, *sides) == wanted


def test_a_byte_order_mark_stays_in_front():
    assert both(*(f"\ufeff{top}- Old.\n" for top in ("", "- A.\n", "- B.\n"))) == "\ufeff- A.\n- B.\n- Old.\n"


def test_a_last_line_needs_no_ending():
    assert both("- Old.", "- Old.\n- A.", "- Old.\n- B.") == "- Old.\n- A.\n- B.\n"


def test_an_edit_elsewhere_is_no_obstacle():
    base = "## Next\n{}- X.\n\n## 1.0\n- {}\n"
    merged = both(base.format("", "Tpyo."), base.format("- A.\n", "Typo."), base.format("- B.\n", "Tpyo."))
    assert merged == base.format("- A.\n- B.\n", "Typo.")


def test_entries_on_both_sides_of_a_frequent_heading_are_only_entries():
    log = "## Next\n\n- X.\n{}\n### Fixed\n\n{}- Y.\n{}" + "".join(
        f"\n## 0.{n}\n\n### Fixed\n\n- {n}\n" for n in range(50)
    )
    ours, theirs = log.format("- A.\n", "- B.\n", "- C.\n"), log.format("", "", "- D.\n")
    assert both(log.format("", "", ""), ours, theirs) == log.format("- A.\n", "- B.\n", "- C.\n- D.\n")


def test_a_new_entry_stays_out_of_a_release_that_was_made_meanwhile():
    log = "# Log\n\n## [Unreleased]\n\n{}### Fixed\n\n- X.\n\n## [1.0]\n\n- Old.\n\n[Unreleased]: {}...HEAD\n"
    release, entry = "## [1.1]\n\n", "### Added\n\n- B.\n\n"
    merged = both(log.format("", "1.0"), log.format(release, "1.1"), log.format(entry, "1.0"))
    assert merged == log.format(entry + release, "1.1")


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("## Next\n\n- Older.\n", "## Next\n\n- Oldest.\n"),
        ("## Next\n\n", "## Next\n\n- Old.\n- B.\n"),
        ("## Next\n\n- Changed.\n", "## Next\n\n- B.\n- Old.\n"),
        ("## 1.1\n\n- Old.\n- A.\n", "## Next\n\n- Old.\n- B.\n"),
        ("## Next\n\n\n## 1.1\n\n- Old.\n", "## Next\n\n- B.\n- Old.\n"),
        ("## Next\n\n- Old.\n\0", "## Next\n\n- Old.\n- B.\n"),
    ],
)
def test_anything_else_is_a_real_conflict(ours, theirs):
    assert both("## Next\n\n- Old.\n", ours, theirs) is None


def test_a_script_with_a_changelogs_name_is_not_joined():
    assert both(*(f"#!/bin/sh\n{line}exit\n" for line in ("", "OUT=a\n", "OUT=b\n"))) is None


def test_which_files_are_changelogs():
    are = "CHANGELOG.md CHANGES.rst HISTORY NEWS.txt ChangeLog docs/release-notes.adoc a/RELEASE_NOTES.md"
    are += " CHANGELOG-1.2.md docs/releases/1.2.rst CHANGELOG.de.md"
    are_not = "history.py changes.go news.html README.md src/changelog.ts exchanges.md news/models.py releases/Makefile"
    are_not += " news/launch.md history/CMakeLists.txt releases/requirements.txt"
    assert list(filter(changelogs.is_one, f"{are} {are_not}".split())) == are.split()
