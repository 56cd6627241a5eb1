"""A table of labels, in which a column names the image files."""

from __future__ import annotations

import os
import re
from collections import defaultdict, deque
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from .images import Images, is_image_file
from .parts import part_named, shared_ending, words
from .reading import DataError, visible
from .tables import Table
from .tables.spellings import tidy
from .wording import counted, listed, option

MOST_COLUMNS = 2000
MOST_FOLDERS = {True: 5000, False: 100}  # that are searched for file names, and for bare ids
_ID_WORDS = {"id", "ids", "uid", "uuid", "guid", "name", "file", "filename", "fname", "path"}
_IMAGE_WORD = re.compile("im(a?)g|photo|pic|jpe?g|png", re.IGNORECASE)
_MASK_WORD = re.compile("mask|annot|thumb", re.IGNORECASE)


def named_images(table: Table, spared: Collection[str] = ()) -> Images | None:
    """An image for each row, if a column other than the ``spared`` names files that are there."""
    root = Path(table.name).parent if os.path.isfile(table.name) else Path()
    taken = set(map(table.find, spared))
    others = [name for name in table.names if name not in taken]
    lost = None
    for column, whole_names in _candidates(table, root, others):
        levels = table.levels(column, frozenset({""}))
        if len(others) > 1 and len(levels.texts) < len(table) / 2:
            continue  # the rows are measurements of things within the images
        # Rows are often just numbered, and so are the files of any folder that happens to be near.
        numbered = all(map(str.isdecimal, levels.texts)) and not _IMAGE_WORD.search(column)
        doubtful = len(others) > 1 and numbered
        found = _find(table, root, levels.texts, whole_names, doubtful)
        if found and len(found) >= (1 if whole_names else len(levels.texts) / 2):
            files = levels.spread([found.get(text, text) for text in levels.texts], "").tolist()
            if repeats := int(levels.counts().sum()) - len(levels.texts):
                table.notes.append(f"{counted(repeats, 'row')} name the image of an earlier row")
            images = Images(root, files, table.notes, table.reading, table, column)
            images.bad.update(table.bad)
            return images
        if whole_names:
            lost = lost or f"column {column!r} names images ({listed(levels.texts, 2)}) not found"
    if table.reading.images is not None:
        raise DataError(f"{table.name}: no column names the images in {table.reading.images}")
    if lost:
        advice = f"{lost} near the table; give their folder as {option('images')}"
        if len(others) == 1:
            raise DataError(f"{table.name}: {advice}")
        table.notes.append(advice)
    return None


def _candidates(table: Table, root: Path, names: Sequence[str]) -> list[tuple[str, bool]]:
    """Columns, likeliest first, and whether each has whole file names and not just ids."""
    if len(table.names) > MOST_COLUMNS:
        return []
    rows = [table.row(number) for number in {min(n, len(table) - 1) for n in (0, 5, 50)}]
    whole = [name for name in names if any(is_image_file(row[name]) for row in rows)]
    likely = (name for name in names if _IMAGE_WORD.search(name) or _ID_WORDS & set(words(name)))
    ids = [name for name in dict.fromkeys([*likely, *names[:1]]) if name not in whole]
    stems = {_steps(path.name)[-1] for path in _near(table, root, whole_names=False)}
    ids = [name for name in ids if any(_steps(row[name])[-1] in stems for row in rows)]
    whole.sort(key=lambda name: bool(_MASK_WORD.search(name)))
    return [(name, True) for name in whole] + [(name, False) for name in ids[:4]]


def _find(
    table: Table, root: Path, names: Sequence[str], whole_names: bool, doubtful: bool
) -> dict[str, str]:
    """The file of each name that has one, as a path from ``root``."""
    if table.reading.images is not None:
        return _search(table, root, names, _near(table, root, whole_names))
    paths = {name: name.replace("\\", "/") for name in names if is_image_file(name)}
    for start in (root, root / "..", Path()) if whole_names else ():
        there = {name: path for name, path in paths.items() if os.path.isfile(start / path)}
        if len(there) > len(names) / 2:
            return {name: _from(root, start / path) for name, path in there.items()}
    files = _near(table, root, whole_names)
    if doubtful:
        files = (f for f in files if _is_named_after(table, os.path.dirname(_from(root, f))))
    return _search(table, root, names, files)


def _search(
    table: Table, root: Path, names: Sequence[str], files: Iterator[Path]
) -> dict[str, str]:
    """Names may lack folders and extensions, or begin with the folders of another computer."""
    by_stem = defaultdict(list)
    for path in files:
        by_stem[_steps(path.name)[-1]].append(_from(root, path))
    in_folder: dict[str, dict[str, str]] = defaultdict(dict)
    for name in names:
        steps, ending = _steps(name), os.path.splitext(name)[1].lower()
        agreed = {
            file: (shared_ending(steps, _steps(file)), file.lower().endswith(ending))
            for file in by_stem.get(steps[-1], ())
        }
        for file, agreement in agreed.items():
            if agreement == max(agreed.values()):
                in_folder[os.path.dirname(file)].setdefault(name, file)

    # A set may be spread over folders. Two that have the same names are rivals, as train and test.
    ranks = {f: (*_kinship(table, f), len(found)) for f, found in in_folder.items()}
    found, source = dict[str, str](), dict[str, str]()
    for folder in sorted(ranks, key=ranks.__getitem__, reverse=True):
        shared = in_folder[folder].keys() & found.keys()
        if not shared:
            found |= in_folder[folder]
            source |= dict.fromkeys(in_folder[folder], folder)
        elif ranks[rival := source[min(shared)]][:-1] == ranks[folder][:-1] and (
            ranks[folder][-1] > ranks[rival][-1] / 2
        ):
            raise DataError(
                f"{table.name}: {min(shared)!r} could be {found[min(shared)]} or "
                f"{in_folder[folder][min(shared)]}; give the right folder as {option('images')}"
            )
    return found


def _kinship(table: Table, folder: str) -> tuple[bool, bool, bool]:
    """Whether a folder's name ties it to the table, speaks of images, and does not of masks."""
    own = _is_named_after(table, folder, usual_part="train")
    return own, bool(_IMAGE_WORD.search(folder)), not _MASK_WORD.search(folder)


def _is_named_after(table: Table, folder: str, usual_part: str = "") -> bool:
    stem = Path(table.name).name.partition(".")[0]
    part = "test" if "submission" in stem.lower() else part_named(stem) or usual_part
    return any(step == stem or part_named(step) == part for step in folder.split("/"))


def _near(table: Table, root: Path, whole_names: bool) -> Iterator[Path]:
    """Nearest first. The table may lie in a home folder, so only so many folders are listed."""
    given = table.reading.images
    most = MOST_FOLDERS[whole_names or given is not None]
    waiting = deque([root if given is None else Path(given).expanduser()])
    while waiting and (most := most - 1):
        with suppress(OSError):
            for entry in visible(waiting.popleft()):
                if is_image_file(entry.name):
                    yield Path(entry.path)
                elif entry.is_dir():
                    waiting.append(Path(entry.path))


def _from(root: Path, file: Path) -> str:
    return (file.relative_to(root) if file.is_relative_to(root) else file.absolute()).as_posix()


def _steps(path: str) -> list[str]:
    """Its folders and its stem."""
    bare = os.path.splitext(path)[0] if is_image_file(path) else path
    return re.split(r"[/\\]", tidy(bare).casefold())
