"""`fastbow inspect`."""

from argparse import Namespace

from fastbow.classify._exploring.inspection import inspect
from fastbow.cli.data import labelled, whole
from fastbow.cli.terminal import print_figures, print_json, print_table

_CLASSES_SHOWN = 30
_COUNTS = {
    "rows": "Texts",
    "distinct_words": "Distinct words",
    "duplicates": "Duplicates",
    "texts_with_conflicting_labels": "Texts with conflicting labels",
    "texts_in_several_splits": "Texts in several splits",
}


def run(arguments: Namespace) -> None:
    corpus = whole(arguments, arguments.data)
    if corpus.labels:
        corpus = labelled(corpus, arguments.data)
    found = inspect(corpus.text_array, corpus.labels, corpus.splits)
    if arguments.json:
        print_json(found)
        return
    print_figures(
        "Data", {name: f"{found[key]:,}" for key, name in _COUNTS.items() if key in found}
    )
    print_table("Splits", None, ([name, f"{n:,}"] for name, n in found.get("splits", {}).items()))
    classes = found.get("classes", [])
    print_table(
        "Classes" if len(classes) <= _CLASSES_SHOWN else f"The largest of {len(classes):,} classes",
        None,
        (
            [c["label"], f"{c['rows']:,}", f"{c['rows'] / len(corpus):.1%}"]
            for c in classes[:_CLASSES_SHOWN]
        ),
    )
    lengths = found["length_percentiles"]
    print_table("Words in a text, by percentile", list(lengths), [list(lengths.values())], text=())
    print_table(
        "Share of the text that the commonest words cover",
        None,
        ([f"{size:,}", f"{share:.1%}"] for size, share in found["coverage"].items()),
        text=(),
    )
    print_table(
        "Terms that give a label away: is each really part of the text?",
        ["term", "class", "of its uses are there", "of the class has it"],
        (
            [g["term"], g["label"], f"{g['precision']:.0%}", f"{g['recall']:.0%}"]
            for g in found.get("giveaways", [])
        ),
        text=(0, 1),
    )
    if classes and not found["giveaways"]:
        print("No word or pair of words gives a label away.")
