"""`dayroll init`, and bringing a project up to a later release."""

import runpy
import shutil
import tomllib
from pathlib import Path

import pytest

from dayroll import Conflict, InvalidInput
from dayroll.project import files, layer
from dayroll.project.files import create_project, update_project
from tests.support.scenes import ROOT

MARKER = "        # If your jobs call other AWS services"
POLICY = "        - {PolicyName: mail, PolicyDocument: {Statement: []}}\n"


@pytest.fixture
def project(tmp_path):
    create_project(folder := tmp_path / "My Clüb")
    return folder


def contents(folder):
    return {
        p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()
    }


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


@pytest.fixture
def later_release(tmp_path, monkeypatch):
    scaffold = Path(shutil.copytree(files._SCAFFOLD, tmp_path / "scaffold"))
    edit(scaffold / "template.yaml", "Timeout: 55", "Timeout: 50")
    edit(scaffold / "functions/api/app.py", "The HTTP API", "The API")
    edit(scaffold / "functions/consumer/app.py", "queued work", "work")
    monkeypatch.setattr(files, "_SCAFFOLD", scaffold)


def test_a_project_has_the_one_template_its_own_stack_names_and_no_source(project):
    assert (project / "template.yaml").read_text() == (ROOT / "template.yaml").read_text()
    config = tomllib.loads((project / "samconfig.toml").read_text())
    assert config["prod"]["global"]["parameters"]["stack_name"] == "my-club-prod"
    assert sum(name.endswith(".py") for name in contents(project) if name[0] != ".") == 6
    assert not layer.uses_brink(project) and layer.uses_brink(ROOT)


def test_the_sample_jobs_own_test_passes(project, monkeypatch):
    monkeypatch.syspath_prepend(project / "functions/consumer")
    assert runpy.run_path(str(project / "functions/consumer/app.py"))["handler"]
    tests = runpy.run_path(str(project / "tests/test_headcount.py"))
    tests["test_each_night_counts_the_memberships_that_are_active"]()


def test_nothing_is_written_over_a_users_files(project, tmp_path):
    with pytest.raises(Conflict, match="--update"):
        create_project(project)
    (other := tmp_path / "other").mkdir()
    (other / "template.yaml").write_text("mine")
    for write, error in ((create_project, Conflict), (update_project, InvalidInput)):
        with pytest.raises(error):
            write(other)
    assert contents(other) == {"template.yaml": b"mine"}


def test_an_update_keeps_jobs_parameters_and_added_permissions(project, later_release):
    edit(project / "template.yaml", MARKER, POLICY + MARKER)
    edit(project / "samconfig.toml", "LogRetentionDays=14", "AlarmEmail=ops@example.com")
    (project / "functions/consumer/headcount.py").unlink()
    before = contents(project)
    outcomes = {file.path: file.outcome for file in update_project(project)}
    after, template = contents(project), (project / "template.yaml").read_text()
    changed = {name for name in after if after[name] != before.get(name) and name[0] != "."}
    assert {name: outcomes[name] for name in changed} == {
        "template.yaml": "merged",
        "functions/api/app.py": "updated",
    }
    assert POLICY in template and "Timeout: 50" in template
    assert {file.outcome for file in update_project(project)} == {"unchanged"}


def test_an_update_keeps_each_files_line_endings(project, later_release):
    edit(project / "template.yaml", MARKER, POLICY + MARKER)
    with_crlf = {"template.yaml", ".dayroll/template.yaml", "functions/api/app.py"}
    for name in with_crlf:
        (project / name).write_text((project / name).read_text(), newline="\r\n")
    assert {file.outcome for file in update_project(project)} == {"merged", "updated", "unchanged"}
    for name, raw in contents(project).items():
        assert raw.count(b"\r") == (raw.count(b"\n") if name in with_crlf else 0)


def test_an_update_adds_a_releases_new_file_and_leaves_deleted_ones_deleted(project, later_release):
    shutil.rmtree(project / "events")
    (files._SCAFFOLD / "events/new.json").write_text("{}")
    for _ in range(2):
        events = [f for f in update_project(project) if f.path.startswith("events/")]
        assert {f.outcome for f in events if f.path != "events/new.json"} == {"deleted"}
        assert contents(project / "events") == {"new.json": b"{}"}


def test_edits_to_the_same_line_are_both_kept_and_reported_until_settled(project, later_release):
    edit(project / "template.yaml", "Timeout: 55", "Timeout: 40")
    for _ in range(2):
        assert [f.path for f in update_project(project) if f.outcome == "conflict"] == [
            "template.yaml"
        ]
    template = (project / "template.yaml").read_text()
    assert "Timeout: 40" in template and "Timeout: 50" in template


@pytest.mark.parametrize("then", ["settles", "backs out"])
def test_after_a_conflict_no_change_of_this_or_a_later_release_is_lost(
    project, later_release, then
):
    edit(template := project / "template.yaml", "Timeout: 55", "Timeout: 40")
    edit(files._SCAFFOLD / "template.yaml", "Timeout: 29", "Timeout: 28")
    before = template.read_text()
    update_project(project)
    edit(files._SCAFFOLD / "template.yaml", "MemorySize: 1769", "MemorySize: 2000")
    update_project(project)
    settled = before.replace("Timeout: 29", "Timeout: 28").replace("Timeout: 40", "Timeout: 45")
    template.write_text(settled if then == "settles" else before)
    outcomes = {file.path: file.outcome for file in update_project(project)}
    assert outcomes["template.yaml"] == ("merged" if then == "settles" else "conflict")
    assert "Timeout: 28" in template.read_text() and "MemorySize: 2000" in template.read_text()


def test_a_repositorys_own_gitignore_is_added_to_and_no_name_is_the_clones(tmp_path):
    (tmp_path / ".gitignore").write_text("node_modules")
    create_project(tmp_path)
    assert (tmp_path / ".gitignore").read_text().startswith("node_modules\n.aws-sam/\n")
    assert (
        len({files.stack_prefix(Path(name)) for name in ("24-7", "健身房", "泳池", "dayroll")}) == 4
    )


def test_a_project_of_another_release_is_neither_built_nor_downgraded(project, tmp_path):
    edit(project / "template.yaml", 'DayrollRelease: {Value: "', 'DayrollRelease: {Value: "9')
    with pytest.raises(layer.BuildFailed, match="--update"):
        layer.build_layer(project, tmp_path / "layer")
    with pytest.raises(Conflict, match="older"):
        update_project(project)


@pytest.mark.parametrize(
    ("source", "uses"),
    [
        ("from dayroll import Consumer, brink", True),
        ("from dayroll import (\n    Consumer,\n    brink,\n)", True),
        ("def f():\n    import dayroll.brink", True),
        ("# from dayroll.brink import orders", False),
    ],
)
def test_lxml_is_shipped_if_a_function_imports_brink(project, source, uses):
    (project / "functions/consumer/more.py").write_text(source)
    assert layer.uses_brink(project) is uses
