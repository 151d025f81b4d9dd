"""Paths to the files that hold the data, each with what its place says about it."""

import os
import sys
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from fastbow.corpus._formats import first_lines, zip_members
from fastbow.corpus._names import (
    SPLITS,
    TABLE_SUFFIXES,
    classes_in,
    is_clutter,
    is_not_data,
    natural_key,
    splits_among,
    stem,
    suffix,
    unlabelled_among,
    words,
)
from fastbow.corpus._read_options import Options, blaming, flag, note_skipped, shown
from fastbow.errors import CorpusError

_FEW_FILES, _SOME_LINES, _MANY_LINES = 20, 4, 50
_LABEL_FILES = (["labels"], ["metadata"])
_LABEL_WORDS = {"label", "labels", "y"}
_TEXT_WORDS = {"text", "texts", "data", "sentences", "x"}
_BESIDE_SPLITS = "outside"

type Parts = tuple[str, ...]  # the names along a path, from the folder that was given
type Children = dict[Parts, set[str]]


@dataclass(frozen=True)
class DataFile:
    """One input. The readers take it in place of a path, and read it as part of its folder."""

    path: Any  # a Path, or a zipfile.Path
    name: str = ""  # what its rows are called after, if there are several files
    split: str | None = None
    label: str | None = None
    partitions: dict[str, str | None] = field(default_factory=dict)
    is_document: bool = False
    is_unlabelled: bool = False
    label_file: "DataFile | None" = None

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return "standard input" if str(self.path) == "-" else str(self.path)

    def open(self) -> AbstractContextManager[Any]:
        return nullcontext(sys.stdin.buffer) if str(self.path) == "-" else self.path.open("rb")


def data_files(paths: Any, options: Options | None = None) -> list[DataFile]:
    """The files of a path, or of several, in the order in which their rows are read."""
    options = options or Options()
    given = list(paths) if isinstance(paths, list | tuple) else [paths]
    if not given:
        raise CorpusError("The list of paths is empty.")
    names = [Path(path).name for path in given if not isinstance(path, DataFile)]
    splits = splits_among(names, are_files=True) if len(given) > 1 else {}
    files = []
    for path in given:
        if isinstance(path, DataFile):
            files.append(path)
            continue
        found = _files_of(Path(path), options)
        if len(given) > 1:
            split = splits.get(Path(path).name)
            found = [
                replace(file, name=Path(path, file.name).as_posix(), split=file.split or split)
                for file in found
            ]
        files += found
    if options.label_from_name and len(names) == len(given):
        classes = classes_in([file.name for file in files])
        files = [replace(file, label=classes[file.name]) for file in files]
    if options.label_file:
        if sum(not file.is_document for file in files) > 1:
            raise CorpusError(f"{flag('label_file')} goes with one file, or with documents.")
        files = [replace(file, label_file=DataFile(Path(options.label_file))) for file in files]
    return files


def would_be_read(output: Any, inputs: Iterable[Any]) -> bool:
    """Whether `output` is one of the inputs' files, or once written would change what they hold."""
    target = Path(output).resolve()
    for path in (Path(p) for given in inputs if given for p in _several(given)):
        if not path.is_dir():
            if path.resolve() == target or _same(path, target):
                return True
            continue
        listing, folders = _walk(path)
        with suppress(CorpusError):  # which the reader will raise
            before = _chosen(listing, Options())
            if target.exists() and any(_same(file.path, target) for file in before):
                return True
            if target.parent in folders and not is_clutter(target.name):
                name = (*folders[target.parent], target.name)
                if _chosen({name: target} | listing, Options()) != before:
                    return True
    return False


def _several(paths: Any) -> Iterable[Any]:
    return paths if isinstance(paths, list | tuple) else [paths]


def _same(path: Path, other: Path) -> bool:
    return path.exists() and other.exists() and path.samefile(other)


def _files_of(root: Path, options: Options) -> list[DataFile]:
    listing: dict[Parts, Any] = {}
    if root.is_dir():
        listing = _walk(root)[0]
        if options.label_file:
            listing = {n: p for n, p in listing.items() if not _same(p, Path(options.label_file))}
    elif root.is_file() and root.suffix.lower() == ".zip":
        with suppress(zipfile.BadZipFile):  # which the reader will report
            archive = zipfile.Path(root)
            listing = {tuple(n.split("/")): archive / n for n in zip_members(archive.root)}
    if not root.is_dir() and len(listing) < 2:
        is_document = options.format == "documents"
        return [DataFile(root, root.name * is_document, is_document=is_document)]
    with blaming(root):
        if not (files := _chosen(listing, options)):
            raise CorpusError("there are no files to read.")
        read = {f.name for file in files for f in (file, file.label_file) if f}
        skipped = [name for name in map("/".join, listing) if name not in read]
        note_skipped(skipped, "that lie outside the data")
        return _checked(files, options)


def _walk(root: Path) -> tuple[dict[Parts, Path], dict[Path, Parts]]:
    """The visible files by name, and the names of the folders by where they really are."""

    def fail(error: OSError) -> None:
        raise error

    files, folders = {}, {}
    for folder, subfolders, names in os.walk(root, onerror=fail, followlinks=True):
        if (real := Path(folder).resolve()) in folders:
            subfolders.clear()
            continue
        folders[real] = parts = Path(folder).relative_to(root).parts
        subfolders[:] = sorted(name for name in subfolders if not is_clutter(name))
        files.update({(*parts, n): Path(folder, n) for n in names if not is_clutter(n)})
    return files, folders


def _split_folders(parent: Parts, children: Children, options: Options) -> dict[str, str]:
    """Beside other folders, "train" or "test" may be a class, unless it holds the classes."""
    names = children[parent]
    found = splits_among([name for name in names if "=" not in name], are_files=False)
    others = names - found.keys() - unlabelled_among(names)
    nested = {name for name in names if (*parent, name) in children}
    hold_classes = found.keys() <= nested and (len(found) > 1 or not others & nested)
    prevail = len(found) > len(others) or {"train", "test"} <= {*found.values()}
    return found if not others or hold_classes or (prevail and options.split is not False) else {}


def _places(folders: set[Parts], options: Options) -> Iterator[tuple[Parts, DataFile]]:
    """What each folder says of its files: a level is a partition, a split, a wrapper or a class."""
    children: Children = defaultdict(set)
    for folder in folders:
        for depth, name in enumerate(folder):
            children[folder[:depth]].add(name)
    wrapper: Parts = ()
    while len(children.get(wrapper, ())) == 1 and (*wrapper, *children[wrapper]) in children:
        wrapper += tuple(children[wrapper])
    splits = {parent: _split_folders(parent, children, options) for parent in children}
    unlabelled = {parent: unlabelled_among(names) for parent, names in children.items()}
    for folder in folders:
        place = DataFile(None)
        for depth, name in enumerate(folder):
            parent = folder[:depth]
            key, is_partition, value = map(unquote, name.partition("="))
            if is_partition:
                cell = None if value == "__HIVE_DEFAULT_PARTITION__" else value
                place = replace(place, partitions=place.partitions | {key: cell})
            elif name in splits[parent] and not place.split:
                place = replace(place, split=splits[parent][name])
            elif name in unlabelled[parent] and not place.label:
                place = replace(place, is_unlabelled=True)
            elif splits[parent] and not (place.split or place.label):
                place = replace(place, name=_BESIDE_SPLITS)
            elif not place.label and depth >= len(wrapper):
                place = replace(place, label=name)
        yield folder, place


def _sorted_out(listing: dict[Parts, Any], options: Options) -> tuple[list[DataFile], ...]:
    """The tables, all the documents, and those of the documents that lie in class folders."""
    visible = [name for name in listing if not is_not_data(name[-1], in_class=True)]
    places = dict(_places({name[:-1] for name in visible}, options))
    has_classes = len({(p.split, p.label) for p in places.values() if p.label}) > 1
    copies = Counter(name[-1] for name in visible)
    tables, documents, classed = list[DataFile](), list[DataFile](), list[DataFile]()
    for name in sorted(visible, key=natural_key):
        place, is_table = places[name[:-1]], suffix(name[-1]) in TABLE_SUFFIXES
        in_class = has_classes and bool(place.label or place.is_unlabelled)
        # In one class's folder, a licence is a document like any other. In several, it is not.
        if is_not_data(name[-1], in_class and not is_table and copies[name[-1]] == 1):
            continue
        file = replace(place, path=listing[name], name="/".join(name), is_document=True)
        if is_table and options.format != "documents":
            tables.append(file)
        elif place.name != _BESIDE_SPLITS:
            documents.append(file)
            classed += [file] * in_class
    return tables, documents, classed


def _chosen(listing: dict[Parts, Any], options: Options) -> list[DataFile]:
    """Judge a folder by its names alone. The first of these layouts that fits is taken."""
    tables, documents, classed = _sorted_out(listing, options)
    in_classes = {file.name for file in classed}
    # 1. Documents in class folders. A split with none, as competitions give out, is unlabelled.
    if len(classed) >= max(len(tables), 1) and len({f.label for f in classed}) > bool(tables):
        labelled = {None, *(file.split for file in classed if file.label)}
        return [f for f in documents if f.name in in_classes or f.split not in labelled]
    loose = [file for file in documents if file.name not in in_classes]
    if any(file.split for file in loose):
        loose = [file for file in loose if file.split or file.is_unlabelled]
    # 2. Texts beside one file of their labels.
    keys = [f for f in tables + loose if words(f.name.rpartition("/")[2]) in _LABEL_FILES]
    texts = [file for file in loose if file not in keys[:1]]
    if len(keys) == 1 and texts and tables in ([], keys):
        return [replace(f, label_file=keys[0], is_document=len(texts) > 1) for f in texts]
    # 3. Tables, known by their endings or by being named after splits. 4. Plain documents.
    if tables or options.format == "documents" or len(loose) > _FEW_FILES:
        return _as_tables(tables) or loose
    named = [file for file in loose if SPLITS.keys() & words(file.name)]
    splits = set(splits_among([file.name for file in named], are_files=False).values())
    return _as_tables(named) if len(splits) > 1 or (splits and len(loose) == 1) else loose


def _as_tables(files: list[DataFile]) -> list[DataFile]:
    """Each file holds rows. Its name may tell their split, or that it holds another's labels."""
    names = {file.name: file.name.rpartition("/")[2] for file in files}
    splits = splits_among(set(names.values()), are_files=True)
    unlabelled = unlabelled_among(set(names.values()))

    has_classes = len({file.label for file in files} - {None}) > 1

    def gist(file: DataFile) -> Parts:
        return tuple(w for w in words(file.name) if w not in _LABEL_WORDS | _TEXT_WORDS)

    labels = {gist(file): file for file in files if _LABEL_WORDS & set(words(names[file.name]))}
    partners = Counter(map(gist, files))
    labels = {key: file for key, file in labels.items() if partners[key] == 2}
    return [
        replace(
            file,
            is_document=False,
            label=file.label if has_classes else None,
            split=file.split or splits.get(names[file.name]),
            is_unlabelled=file.is_unlabelled or names[file.name] in unlabelled,
            label_file=labels.get(gist(file)),
        )
        for file in files
        if labels.get(gist(file)) is not file
    ]


def _checked(files: list[DataFile], options: Options) -> list[DataFile]:
    """Refuse what names alone would misread, and find the documents that hold rows."""
    if options.format == "documents" or files[0].label_file:
        return files
    if suffix(files[0].name) in TABLE_SUFFIXES:
        copies = Counter(stem(file.name) for file in files)
        if twice := [file.name for file in files if copies[stem(file.name)] > 1]:
            raise CorpusError(f"{shown(twice)} may hold the same rows. Name the files to read.")
        return files
    in_classes = len({file.label for file in files} - {None}) > 1
    is_alone = len({(file.split, file.label) for file in files}) == len(files)
    if in_classes and not is_alone and not (options.format or options.label_from_name):
        return files
    classes = classes_in([file.name for file in files])
    is_file_a_class = len({(file.split, classes[file.name]) for file in files}) == len(files)
    if options.format or options.label_from_name:
        return _as_tables(files) if options.format or is_file_a_class else files
    heads = [first_lines(file, options) for file in files[:_FEW_FILES]]
    if all(is_table for is_table, _ in heads):
        return _as_tables(files)
    least = _MANY_LINES if in_classes else _SOME_LINES
    is_list = all(len(lines) >= least and all(lines) for _, lines in heads)
    is_named = all(classes.values()) and not all(map(str.isdecimal, map(str, classes.values())))
    if (
        is_list
        and is_named
        and is_file_a_class
        and len(heads) == len(files)
        and options.label is None
    ):
        raise CorpusError(
            f"the files {shown(classes)} could each be a document, or a class with a text a line. "
            f"Pass {flag('label_from_name')} for classes, or --format documents or lines."
        )
    return files
