"""`fastbow train`."""

from argparse import Namespace

from fastbow.classify import TextClassifier
from fastbow.classify.evaluation import training_headline
from fastbow.cli.evaluate import check_can_present, evaluated, print_evaluation, report_written
from fastbow.cli.flags.shared import given
from fastbow.cli.outputs import check_outputs
from fastbow.cli.parts import hold_out, read_parts
from fastbow.cli.terminal import print_figures, print_json
from fastbow.corpus._read_options import note


def run(arguments: Namespace) -> None:
    inputs = [arguments.data, arguments.validation, arguments.test, arguments.embeddings]
    check_outputs([arguments.output, arguments.report], inputs)
    check_can_present(arguments)
    training, validation, test = read_parts(arguments)
    if test is None and arguments.test_size:
        training, test = hold_out(training, arguments.test_size, arguments.seed)
        note(
            f"{len(test):,} rows are held out for the test. To train on all, pass --test-size 0."
            if test
            else "There are too few rows, or groups, of each class to hold any out for a test."
        )
    if test is None and arguments.report:
        raise ValueError("A report needs test rows.")

    classifier = TextClassifier(**given(arguments, *TextClassifier().get_params()))
    classifier.fit(
        training.texts,
        training.labels,
        groups=training.groups,
        times=training.times,
        validation=(validation.texts, validation.labels) if validation else None,
    )
    # Later commands read new data the same way, unless told otherwise.
    classifier.training_["columns"] = given(arguments, "text", "label")
    classifier.training_["label_separator"] = arguments.label_separator
    evaluation = evaluated(classifier, test) if test else None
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
