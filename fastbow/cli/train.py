"""`fastbow train`."""

import warnings
from argparse import Namespace

from fastbow.classify import DataWarning, TextClassifier
from fastbow.classify.evaluation import training_headline
from fastbow.cli.evaluate import check_can_present, evaluated, print_evaluation, report_written
from fastbow.cli.flags.shared import given
from fastbow.cli.holding_out import fitted, hold_out, read_parts
from fastbow.cli.outputs import check_outputs
from fastbow.cli.terminal import print_figures, print_json
from fastbow.corpus._read_options import note


def run(arguments: Namespace) -> None:
    inputs = [arguments.data, arguments.validation, arguments.test, arguments.embeddings]
    check_outputs([arguments.output, arguments.report], inputs)
    check_can_present(arguments)
    training, validation, test = read_parts(arguments)
    tried = training
    if test is None and arguments.test_size:
        tried, test = hold_out(training, arguments.test_size, arguments)
        note(
            f"{len(test):,} rows are held out for the test. The model that is saved is then "
            f"trained on all {len(training):,} rows."
            if test
            else "There are too few rows, or groups, of each class to hold any out for a test."
        )
    if test is None and arguments.report:
        raise ValueError("A report needs test rows.")

    classifier = TextClassifier(**given(arguments, *TextClassifier().get_params()))
    with warnings.catch_warnings():
        if len(tried) < len(training):  # The last fit makes the remarks that hold for the model.
            warnings.simplefilter("ignore", DataWarning)
        fitted(classifier, tried, validation)
    evaluation = evaluated(classifier, test) if test else None
    if len(tried) < len(training):
        fitted(classifier, training, validation)
    # Later commands read new data the same way, unless told otherwise.
    classifier.training_["columns"] = training.corpus.reading.columns
    classifier.training_["label_separator"] = arguments.label_separator
    with report_written(arguments, classifier, evaluation):
        classifier.save(arguments.output)

    if arguments.json:
        print_json({"training": classifier.training_, "test": evaluation and evaluation.to_dict()})
        return
    print_figures(
        "Training", training_headline(classifier.training_) | {"Saved as": arguments.output}
    )
    if evaluation:
        print_evaluation("Test", evaluation)
