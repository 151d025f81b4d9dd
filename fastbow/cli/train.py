"""`fastbow train`."""

from argparse import Namespace

from fastbow.classify import TextClassifier
from fastbow.classify.evaluation import training_headline
from fastbow.cli.evaluate import check_can_present, evaluated, print_evaluation, report_written
from fastbow.cli.flags.shared import given
from fastbow.cli.outputs import check_outputs
from fastbow.cli.parts import fitted, hold_out, read_parts
from fastbow.cli.terminal import print_figures, print_json
from fastbow.corpus._read_options import note


def run(arguments: Namespace) -> None:
    inputs = [arguments.data, arguments.validation, arguments.test, arguments.embeddings]
    check_outputs([arguments.output, arguments.report], inputs)
    check_can_present(arguments)
    training, validation, test = read_parts(arguments)
    tried, is_held_out = training, test is None and bool(arguments.test_size)
    if is_held_out:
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
    fitted(classifier, tried, validation)
    evaluation = evaluated(classifier, test) if test else None
    if is_held_out and test:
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
