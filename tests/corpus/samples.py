"""An invented corpus of notes to a garden centre, and ways to write it."""

import csv
import io
import json

PLANTS = ("fern", "rose", "leek", "plum")
COMPLAINTS = {
    "pests": "Slugs have eaten the {} again",
    "water": "My {} droops, though the soil is wet",
    "frost": "Will a young {} live through January",
}
ROWS = [(form.format(plant), label) for plant in PLANTS for label, form in COMPLAINTS.items()]
TEXTS, LABELS = map(list, zip(*ROWS, strict=True))


def written(rows, **dialect):
    output = io.StringIO()
    csv.writer(output, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return output.getvalue()


def table(**columns):
    return written([columns, *zip(*columns.values(), strict=True)])


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def lines(values):
    return "".join(f"{value}\n" for value in values)


def pairs(corpus):
    return list(zip(corpus.texts, corpus.labels, strict=True))
