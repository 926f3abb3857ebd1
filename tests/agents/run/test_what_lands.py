"""The commit that the merge queue lands, as its operator finds it afterwards."""

import subprocess

from tests.agents.run.calc import ADD_SUB, CHECK, merged


def test_it_has_the_agents_message_and_lands_only_once_it_can_be_signed(hall, attempt, calc, tmp_path):
    key, signers = tmp_path / "key", tmp_path / "signers"
    settings = {"user.name": "Olga", "user.email": "olga@example.org", "commit.gpgSign": "true", "gpg.format": "ssh"}
    before = calc.git("rev-parse", "main")
    for name, value in (settings | {"user.signingKey": key, "gpg.ssh.allowedSignersFile": signers}).items():
        calc.git("config", name, value)
    tender = attempt(f"{ADD_SUB}; echo COMMIT: calc: subtract; echo COMMIT: Refunds need it.", calc, check=CHECK)

    stuck = merged(hall, tender).landing
    assert (stuck.state, str(key) in stuck.reason, calc.git("rev-parse", "main")) == ("stuck", True, before)

    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    signers.write_text(f"olga@example.org {key.with_suffix('.pub').read_text()}")
    assert merged(hall, tender).merged
    assert calc.git("log", "-1", "--format=%G? %an %ce %P%n%B").strip() == (
        f"G Olga olga@example.org {before}calc: subtract\n\nRefunds need it.\n\n"
        f"Tenderhall-Agent: {attempt.agent}\nTenderhall-Tender: {tender.id}\nTenderhall-Run: {tender.work.id}"
    )


def test_why_finds_the_tender_of_a_landed_commit_and_of_its_lines(hall, attempt, calc):
    def why(subject, **options):
        return hall.cli("why", subject, "--repo", calc.path, **options)

    tender = attempt(f"{ADD_SUB}; echo COMMIT: Subtract", calc, check=CHECK)
    calc.commit({"README.md": "Sums and differences.\n"})
    landed = merged(hall, tender).merged
    for subject in (landed, "HEAD", "calc.py:3", tender.work.branch):
        assert f"posted {tender.id}" in why(subject).stdout

    calc.git("commit", "-q", "--amend", "--no-edit", "--date=2001-01-01T00:00")
    calc.write({"README.md": "Changed.\n"})
    assert f"Its trailer names run {tender.work.id} of {tender.id}" in why("calc.py:3").stdout
    assert "is not committed" in why("README.md:1", ok=False).stderr
    assert "has only 4 lines" in why("calc.py:99", ok=False).stderr
