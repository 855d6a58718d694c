"""Writing a project from the scaffold, and bringing its generated files up to this release."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from dayroll.errors import Conflict, InvalidInput
from dayroll.files.writing import atomic_write
from dayroll.release import RELEASE, release_order

_SCAFFOLD = Path(__file__).parent / "scaffold"
# These are Dayroll's, and are updated. The scaffold's other files are the user's once written.
_GENERATED = (
    "template.yaml",
    "layers/*/*",
    "functions/api/*",
    "functions/dispatcher/*",
    "events/*",
)
# This folder has each generated file as Dayroll wrote it, to tell the user's edits from its own.
_ORIGINALS = ".dayroll"
_CONFLICT_MARK = "<<<<<<< yours"


@dataclass(frozen=True)
class ProjectFile:
    """A `conflict` has both the user's lines and Dayroll's, between git's marks."""

    path: str
    outcome: Literal["written", "unchanged", "updated", "merged", "conflict"]


def create_project(folder: Path) -> list[ProjectFile]:
    """Nothing is written if any of the files exists with other contents."""
    if (folder / _ORIGINALS).is_dir():
        raise Conflict(
            f"{folder} is a Dayroll project already; add --update to bring it up to date"
        )
    files = _scaffold(folder)
    if taken := [name for name, text in files.items() if _read(folder / name) not in (None, text)]:
        raise Conflict(f"{folder} already has {', '.join(taken)}; use another folder")
    originals = {
        f"{_ORIGINALS}/{name}": text for name, text in files.items() if _is_generated(name)
    }
    _write(folder, files | originals)
    return [ProjectFile(name, "written") for name in files]


def update_project(folder: Path) -> list[ProjectFile]:
    """Merge what this release changed into each generated file, keeping the user's edits."""
    if not (folder / _ORIGINALS).is_dir():
        raise InvalidInput(
            f"{folder} has no {_ORIGINALS} folder, in which `dayroll init` keeps the files as it "
            "wrote them; restore it from version control"
        )
    generated = {name: text for name, text in _scaffold(folder).items() if _is_generated(name)}
    _refuse_downgrade(folder)
    results = {name: _updated(folder, name, text) for name, text in generated.items()}
    changed = {name: text for name, (text, file) in results.items() if file.outcome != "unchanged"}
    # The originals go last, so that an update which is cut off is merged again.
    _write(folder, changed | {f"{_ORIGINALS}/{name}": text for name, text in generated.items()})
    return [file for _, file in results.values()]


def _updated(folder: Path, name: str, new: str) -> tuple[str, ProjectFile]:
    theirs, original = _read(folder / name), _read(folder / _ORIGINALS / name)
    if theirs is None:
        return new, ProjectFile(name, "written")
    if _CONFLICT_MARK in theirs:
        return theirs, ProjectFile(name, "conflict")
    if new in (original, theirs):
        return theirs, ProjectFile(name, "unchanged")
    if theirs == original:
        return new, ProjectFile(name, "updated")
    merged = _merge(theirs, original or "", new)
    return merged, ProjectFile(name, "conflict" if _CONFLICT_MARK in merged else "merged")


def _merge(*texts: str) -> str:
    with TemporaryDirectory() as scratch:
        paths = [Path(scratch, name) for name in ("yours", "original", "new")]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text, "utf-8")
        labels = ("-L", "yours", "-L", "original", "-L", f"Dayroll {RELEASE}")
        command = ["git", "merge-file", "--stdout", *labels, *map(str, paths)]
        try:
            result = subprocess.run(command, capture_output=True, encoding="utf-8")
        except FileNotFoundError:
            raise InvalidInput("merging your edits needs git on your PATH") from None
    if not 0 <= result.returncode < 128:  # Below that, it is the number of conflicts.
        raise InvalidInput(f"git could not merge your edits: {result.stderr.strip()}")
    return result.stdout


def _refuse_downgrade(folder: Path) -> None:
    """Older code refuses the records that newer code has stored."""
    template = _read(folder / _ORIGINALS / "template.yaml") or ""
    stated = re.search(r"DayrollRelease:\W+Value:\W+([\d.]+)", template)
    if stated and release_order(stated[1]) > release_order(RELEASE):
        raise Conflict(
            f"the project is of Dayroll {stated[1]}, and the older {RELEASE} is installed"
        )


def _scaffold(folder: Path) -> dict[str, str]:
    """Return each file's text by its path. The stacks are named after the project's folder."""
    paths = (p for p in sorted(_SCAFFOLD.rglob("*")) if p.is_file() and p.suffix != ".pyc")
    files = {path.relative_to(_SCAFFOLD).as_posix(): path.read_text("utf-8") for path in paths}
    words = re.findall(r"[a-z0-9]+", folder.resolve().name.lower())
    stack = re.sub(r"^[^a-z]+", "", "-".join(words))[:40].strip("-") or "dayroll"
    files["samconfig.toml"] = files["samconfig.toml"].replace('"dayroll-', f'"{stack}-')
    files[".gitignore"] = files.pop(
        "gitignore"
    )  # Under its own name, it would act on the scaffold.
    files["layers/shared/Makefile"] += (
        f"\n# Dayroll {RELEASE}. This line makes a cached build stale.\n"
    )
    return files


def _is_generated(name: str) -> bool:
    return any(Path("/", name).match(f"/{pattern}") for pattern in _GENERATED)


def _read(path: Path) -> str | None:
    try:
        return path.read_text("utf-8-sig")
    except FileNotFoundError:
        return None
    except (OSError, UnicodeDecodeError) as error:
        raise InvalidInput(
            f"cannot read {path}: {getattr(error, 'strerror', 'it is not UTF-8')}"
        ) from None


def _write(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path, "utf-8") as file:
            file.write(text)
