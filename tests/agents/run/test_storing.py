"""Whatever an agent makes is stored whole and in the repository's own form, or the tender says where it is."""

import pytest

from tests.agents.run.calc import ADD_SUB, CHECK, FILES, GIT, changed, merged, verdicts
from tests.support.repo import Repo

pytestmark = pytest.mark.slow

BOTH = ["calc.py", "test_calc.py"]
LFS = {".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n"}


def git(hall, folder, *args):
    """With the hall's PATH, which has git-lfs."""
    return hall.run(*GIT.split(), "-C", folder, *args).stdout


def with_lfs(hall, calc):
    git(hall, calc.path, "lfs", "install", "--local")
    calc.write(
        LFS
        | {
            "old.bin": "old content",
            "test_calc.py": FILES["test_calc.py"] + "assert open('old.bin').read(3) == 'old'\n",
        }
    )
    git(hall, calc.path, "add", ".")
    git(hall, calc.path, "commit", "-qm", "lfs")


@pytest.fixture
def with_submodule(hall, calc, tmp_path):
    inner, data = Repo(tmp_path / "inner", {"deep.txt": "deep"}), Repo(tmp_path / "data", {"five.txt": "5"})
    for parent, name in ((data, "inner"), (calc, "data")):
        git(hall, parent.path, "submodule", "add", "-q", f"../{name}")
        parent.commit({})
    calc.commit({"test_calc.py": FILES["test_calc.py"] + "open('data/five.txt'), open('data/inner/deep.txt')\n"})
    return data, inner


@pytest.mark.parametrize(
    ("script", "files"),
    [
        (
            f"git init -q a/b; cd a/b; touch c; git add c; {GIT} commit -qm c; git init -q d; touch d/e",
            ["a/b/c", "a/b/d/e"],
        ),
        ("echo '*.log' > .gitignore; touch wanted.log noise.log; git add -f wanted.log", [".gitignore", "wanted.log"]),
        ("mkdir -p tests/data; touch tests/data/.env tests/data/a.o", ["tests/data/.env", "tests/data/a.o"]),
        ("mkdir -p test/fixtures/node_modules; touch test/fixtures/node_modules/a", ["test/fixtures/node_modules/a"]),
        ("echo README.md > .gitignore; git rm -q --cached README.md", [".gitignore", "README.md"]),
        ("git update-index --chmod=+x README.md", ["README.md"]),
        ("git sparse-checkout set --no-cone '/*.py'", []),
        ("git update-index --assume-unchanged README.md; echo x >> README.md", ["README.md"]),
        ("git stash -q; git stash pop -q; git switch -qc mine", []),
        ("rm README.md; mkdir README.md; ln -s ../calc.py README.md/link", ["README.md", "README.md/link"]),
    ],
)
def test_however_the_agent_uses_git(attempt, calc, script, files):
    tender = attempt(f"{ADD_SUB}; {script.replace('git stash', f'{GIT} stash')}", calc)
    assert (tender.status, changed(calc, tender.work)) == ("closed", sorted(BOTH + files)), tender.runs[0].reason


@pytest.mark.parametrize(
    ("script", "lack", "where"),
    [
        (f"{ADD_SUB}; {GIT} stash -q", "its stash", "stash"),
        (f"git switch -qc side; {ADD_SUB}; {GIT} commit -qam x; git switch -q -", "its branch side", "side"),
        (f"git worktree add -q -b far ../tmp/far; cd ../tmp/far; {ADD_SUB}; {GIT} commit -qam x", "a worktree", "far"),
    ],
)
def test_work_that_the_files_do_not_show_is_kept(hall, attempt, calc, script, lack, where):
    tender = attempt(script, calc)
    kept = hall.home.path / "kept" / tender.runs[0].id
    assert tender.status == "review" and lack in tender.note and str(kept) in tender.note
    assert "def sub" in git(hall, kept, "show", f"{where}:calc.py")


def test_the_check_sees_nothing_of_the_agents_folder_but_its_commit(hall, attempt, calc):
    calc.commit({"docs/deep/a.md": "a", ".gitignore": "*.log"})
    check = f"{CHECK} && test -z \"$(find docs -name .git -o -name '*.log' -o -name empty)\""
    assert hall.client.add_project(calc.path, check=check).state == "ready"  # So the baseline needs no checkout.
    litter = "mkdir docs/.git docs/empty; touch docs/.git/x docs/deep/x.log"
    tender = attempt(f"{ADD_SUB}; {litter}", calc)
    assert (tender.status, changed(calc, tender.runs[0])) == ("closed", ["calc.py", "test_calc.py"])


def test_a_shallow_clone(hall, attempt, calc, tmp_path):
    calc.commit({"later.txt": ""})
    git(hall, tmp_path, "clone", "-q", "--depth=1", calc.path.as_uri(), "shallow")
    assert merged(hall, attempt(ADD_SUB, tmp_path / "shallow")).merged


def test_what_the_set_up_made_is_work_only_if_the_agent_changes_and_adds_it(hall, attempt, calc):
    hall.client.add_project(calc.path, setup="touch kept.lock added.lock edited.lock")
    tender = attempt(
        f"{ADD_SUB}; echo 1 > added.lock; git add -A; git reset -q edited.lock; echo 1 > edited.lock", calc
    )
    assert (changed(calc, tender.work), "products: edited.lock." in tender.work.reason) == (["added.lock", *BOTH], True)


def test_what_a_set_up_builds_in_a_submodule_is_cached_too(hall, attempt, calc, with_submodule):
    hall.client.add_project(
        calc.path,
        setup="touch data/built data/inner/built",
        check="cat data/built data/inner/built && python3 test_calc.py",
    )
    assert verdicts(attempt(ADD_SUB, calc)) == ["passed"]


def test_secrets_environments_and_products_are_left_out_and_named(hall, attempt, calc):
    junk = "echo PASSWORD=hunter2 > .env; python3 -m venv --without-pip venv; head -c 20000000 /dev/zero > main.o"
    tender = attempt(f"{ADD_SUB}; {junk}", calc)
    assert (tender.status, changed(calc, tender.work)) == ("closed", BOTH)
    assert "build products: .env, main.o, venv/." in tender.work.reason
    assert sorted(path.name for path in (hall.home.path / "kept" / tender.work.id).iterdir()) == [".env", "main.o"]


def test_a_large_file_is_stored_and_held_and_still_searched_for_secrets(hall, attempt, calc):
    large = "yes line | head -c 20000000 > large.txt"
    tender = attempt(f"{ADD_SUB}; {large}", calc)
    assert (tender.status, calc.git("cat-file", "-s", f"{tender.work.branch}:large.txt")) == ("review", "20000000\n")
    assert verdicts(attempt(f"{large}; echo $TENDERHALL_RUN_TOKEN >> large.txt", calc)) == ["prohibited"]


def test_lfs_content_is_there_and_lands_whole(hall, attempt, calc):
    with_lfs(hall, calc)
    tender = attempt(f"grep -q content old.bin; {ADD_SUB}; echo new content > new.bin", calc)
    assert calc.git("show", f"{tender.work.branch}:new.bin").startswith("version https://git-lfs")
    assert merged(hall, tender).merged
    assert ((calc.path / "new.bin").read_text(), git(hall, calc.path, "status", "--short")) == ("new content\n", "")


def test_lfs_content_reaches_a_server(hall, attempt, calc, tmp_path):
    with_lfs(hall, calc)
    url = (tmp_path / "server.git").as_uri()
    git(hall, tmp_path, "init", "-q", "--bare", "--initial-branch=main", "server.git")
    git(hall, calc.path, "push", "-q", url, "main")
    tender = attempt(f"{ADD_SUB}; echo new content > new.bin", url)
    assert tender.status == "closed", tender.note
    assert merged(hall, tender).merged
    git(hall, calc.path, "remote", "add", "origin", url)
    git(hall, calc.path, "pull", "-q", "origin", "main")
    assert (calc.path / "new.bin").read_text() == "new content\n"


def test_a_merge_that_fails_halfway_changes_nothing(hall, attempt, calc, tmp_path):
    calc.commit({".gitattributes": "z.txt filter=moody\n"})
    calc.git("config", "filter.moody.smudge", 'test ! -e README.md -o "$(cat calc.py | wc -l)" = 2 && cat')
    calc.git("config", "filter.moody.clean", "cat")
    calc.git("config", "filter.moody.required", "true")
    tender = attempt(f"{ADD_SUB}; touch new.txt; echo z > z.txt; rm README.md; echo x > README.md", calc)
    calc.write({"mine.txt": "not committed"})
    files = {path: content for path, content in calc.users_view()[0].items() if path.name != "index"}
    assert "nothing was merged" in merged(hall, tender).runs[-1].reason
    assert {path: content for path, content in calc.users_view()[0].items() if path.name != "index"} == files
    assert calc.git("status", "--short") == "?? mine.txt\n"


def test_files_are_stored_as_the_repositorys_own_settings_would(hall, attempt, calc):
    (calc.path / ".git/info").mkdir(exist_ok=True)
    (calc.path / ".git/info/attributes").write_text("*.secret filter=rot\n")
    calc.write({".git/rot": "tr a-z n-za-m"})
    for name, value in {
        "core.autocrlf": "input",
        "filter.rot.clean": "sh .git/rot",
        "filter.rot.smudge": "sh .git/rot",
    }.items():
        calc.git("config", name, value)
    calc.write({".git/weakest": "*.eml text\n"})
    calc.git("config", "core.attributesFile", ".git/weakest")
    calc.commit({"old.secret": "plain\n", ".gitattributes": "*.eml -text\n"})  # pragma: allowlist secret
    tender = attempt(
        f"grep -q plain old.secret; {ADD_SUB}; echo hello > new.secret; printf 'a\\r\\n' | tee m.eml > dos.txt", calc
    )
    assert calc.git("cat-file", "-s", f"{tender.work.branch}:dos.txt") == "2\n"
    assert calc.git("cat-file", "blob", f"{tender.work.branch}:new.secret") == "uryyb\n"
    assert changed(calc, tender.work) == sorted([*BOTH, "dos.txt", "m.eml", "new.secret"])
    assert calc.git("cat-file", "-s", f"{tender.work.branch}:m.eml") == "3\n"


@pytest.mark.parametrize("is_filled", [True, False])
def test_submodules_are_there(hall, attempt, calc, with_submodule, tmp_path, is_filled):
    if is_filled:
        git(hall, calc.path, "submodule", "update", "-q", "--init", "--recursive")
        with_submodule[0].path.rename(tmp_path / "out of reach")
    else:
        git(hall, tmp_path, "clone", "-q", calc.path, "clone")
    tender = attempt(f"cat data/inner/deep.txt; {ADD_SUB}", calc.path if is_filled else tmp_path / "clone")
    assert (verdicts(tender), tender.runs[0].report) == (["passed"], "deep\n")


def test_a_submodule_may_be_moved_but_an_edit_in_it_is_kept_aside(hall, attempt, calc, with_submodule):
    data = with_submodule[0]
    data.commit({"six.txt": "6"})
    tender = attempt(f"{ADD_SUB}; cd data; {GIT} fetch -q {data.path} main; git checkout -q FETCH_HEAD", calc)
    assert (tender.status, calc.git("rev-parse", f"{tender.work.branch}:data")) == (
        "closed",
        data.git("rev-parse", "HEAD"),
    )
    tender = attempt(f"{ADD_SUB}; echo 55 > data/five.txt", calc)
    assert (tender.status, "its changes in the submodule data" in tender.note) == ("review", True)
    assert (hall.home.path / "kept" / tender.work.id / "data/five.txt").read_text() == "55\n"


def test_sha256_by_url_for_a_user_who_trusts_only_explicit_bare_repositories(hall, attempt, tmp_path, request):
    (settings := hall.folder / "user" / ".gitconfig").write_text("[safe]\nbareRepository = explicit\n")
    request.addfinalizer(settings.unlink)
    git(hall, tmp_path, "init", "-q", "--object-format=sha256", "--initial-branch=main", "own")
    for name, text in FILES.items():
        (tmp_path / "own" / name).write_text(text)
    git(hall, tmp_path / "own", "add", ".")
    git(hall, tmp_path / "own", "commit", "-qm", "first")
    git(hall, tmp_path, "clone", "-q", "--bare", "own", "server.git")
    for repo in ((tmp_path / "server.git").as_uri(), tmp_path / "server.git"):
        assert (
            len(
                merged(
                    hall, attempt(f"git reset -q --hard; {ADD_SUB.replace('sub', f'sub{len(str(repo))}')}", repo)
                ).merged
            )
            == 64
        )
