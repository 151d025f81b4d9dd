"""What the names of files and folders say: order, format, split and class."""

import os
import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import PurePath
from typing import Any

SPLITS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validation", "valid", "val", "dev", "eval"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}
TABLE_SUFFIXES = {
    **dict.fromkeys([".csv", ".tsv", ".tab"], "csv"),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], "json"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "excel"),
    **dict.fromkeys([".arrow", ".feather", ".ipc"], "arrow"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
}
_PACKED = re.compile(r"(?i)\.(gz|bz2|xz|zst|zip)$")
_CLUTTER = re.compile(r"(?i)\.|~\$|(__macosx|__pycache__|desktop\.ini|thumbs\.db)$")
_NOT_DATA = re.compile(
    r"""(?ix) (.*(?=readme))?(readme|licen[cs]e|copying|citation|changelog|requirements)\b
    | _(success|started|committed|metadata|common_metadata)
    | (.*sample|example|gender)?[-_ ]?submission(?!s) | (dataset_(infos?|dict)|state)\.json$
    | .*\.(py|ipynb|sh|ya?ml|toml|vocab)$"""
)
_NOT_TEXT = re.compile(r"(?i)\.(fastbow|np[yz]|pkl|joblib|keras|png|jpe?g|gif|pdf|mp[34]|wav|crc)$")
_UNLABELLED = {"unsup", "unsupervised", "unlabeled", "unlabelled"}


def natural_key(path: Any) -> list[Any]:
    """The order of files, here and on Dask: by folder, and numbers as numbers."""
    parts = path if isinstance(path, tuple) else PurePath(path).parts
    return [
        ([int(p) if i % 2 else p for i, p in enumerate(re.split(r"([0-9]+)", part))], part)
        for part in parts
    ]


def suffix(name: str) -> str:
    return os.path.splitext(_PACKED.sub("", name))[1].lower()


def stem(name: str) -> str:
    return os.path.splitext(_PACKED.sub("", name))[0]


def is_clutter(name: str) -> bool:
    return bool(_CLUTTER.match(name))


def is_not_data(name: str, in_class: bool) -> bool:
    """In a class's folder, a licence or a script is a document like any other."""
    return bool(_NOT_TEXT.search(name) or (not in_class and _NOT_DATA.match(name)))


def words(name: str) -> list[str]:
    """The words of a name, without its format and its numbers."""
    name = stem(name) if suffix(name) in (*TABLE_SUFFIXES, ".txt") else _PACKED.sub("", name)
    spaced = re.sub(r"-\d+-of-\d+.*|(?<=[a-z])(?=[A-Z])", " ", name)
    return re.findall(r"[^\W\d_]+", spaced.lower())


def unlabelled_among(names: Collection[str]) -> set[str]:
    """Beside "supervised", "unsupervised" is a topic."""
    if any("supervised" in words(name) for name in names):
        return {name for name in names if words(name) == ["unsup"]}
    return {
        name
        for name in names
        if _UNLABELLED & set(words(name)) and (len(words(name)) == 1 or "." in name)
    }


def splits_among(names: Collection[str], *, are_files: bool) -> dict[str, str]:
    """The splits that siblings name. Among other words, "train" needs a "test" to match it."""
    found, rests = {}, {}
    splits_with: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for name in names:
        if splits := [SPLITS[word] for word in words(name) if word in SPLITS]:
            found[name], rests[name] = splits[0], tuple(w for w in words(name) if w not in SPLITS)
            splits_with[rests[name]].add(splits[0])
    sure = {
        n: split for n, split in found.items() if not rests[n] or len(splits_with[rests[n]]) > 1
    }
    return found if are_files and (sure or len(found) == len(names)) else sure


def classes_in(names: Collection[str]) -> dict[str, str | None]:
    """What sets each path apart: its words, less splits and those that all paths have."""
    cut = {name: re.findall(r"[^\W_]+", _PACKED.sub("", name)) for name in names}
    shared = set.intersection(*map(set, cut.values()))
    own = {n: [w for w in cut[n] if w not in shared and w.lower() not in SPLITS] for n in names}
    if any(not word.isdecimal() for found in own.values() for word in found):
        own = {n: [w.rstrip("0123456789") for w in own[n] if not w.isdecimal()] for n in names}
    return {name: "_".join(found) or None for name, found in own.items()}
