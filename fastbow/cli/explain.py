"""`fastbow explain`."""

from argparse import Namespace
from dataclasses import asdict

from fastbow.classify import TextClassifier
from fastbow.cli.data import piped_text
from fastbow.cli.terminal import print_json, print_table, printable


def run(arguments: Namespace) -> None:
    classifier = TextClassifier.load(arguments.model)
    text = piped_text() if arguments.text is None else arguments.text
    label = {str(name): name for name in classifier.classes_.tolist()}.get(
        arguments.label, arguments.label
    )
    explanation = classifier.explain(text, label=label, top=arguments.top)
    if arguments.json:
        print_json(asdict(explanation))
        return
    print(f"{printable(explanation.label)}: {explanation.probability:.1%}\n")
    rows = ([f"{push:+.2f}", term] for term, push in explanation.terms)
    print_table("Pushes towards (+) and away (-)", None, rows, text=(1,))
