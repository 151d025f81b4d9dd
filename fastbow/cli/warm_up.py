"""`fastbow warm-up`."""

import time
from argparse import Namespace

from fastbow import warm_up
from fastbow.cli.terminal import print_json


def run(arguments: Namespace) -> None:
    start = time.perf_counter()
    warm_up(keras=arguments.keras)
    seconds = round(time.perf_counter() - start, 1)
    if arguments.json:
        print_json({"seconds": seconds})
    else:
        print(f"The kernels are ready, after {seconds} s.")
