"""Options and fixtures of the benchmarks. `benches/report.py` makes the table of results."""

import functools
import os
import time

import pytest

from benches import corpora, report

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
_load = functools.cache(corpora.load)
_RESULTS = pytest.StashKey[list]()


def pytest_addoption(parser):
    parser.addoption(
        "--corpus",
        action="append",
        metavar="PARQUET",
        help="a Parquet file with a text column, in place of the movie reviews; may be repeated",
    )
    parser.addoption("--chart", metavar="SVG", help="draw the README's chart in this file")


def pytest_generate_tests(metafunc):
    if "corpus_path" in metafunc.fixturenames:
        paths = metafunc.config.getoption("--corpus") or [None]
        names = [os.path.basename(path or "movie-reviews") for path in paths]
        metafunc.parametrize("corpus_path", paths, ids=names, scope="session")


@pytest.fixture(scope="session")
def corpus(corpus_path):
    return _load(corpus_path)


@pytest.fixture
def record(request, corpus):
    """`record(work, who, size, seconds=..., memory=...)` adds a line to the table.

    Lines with the same `work` are compared: those whose `who` starts with "fastbow" against the
    best of the others.
    """

    def add(work, who, size, **figures):
        result = report.Result(corpus.name, work, who, size, **figures)
        request.config.stash.setdefault(_RESULTS, []).append(result)

    return add


@pytest.fixture
def race(benchmark, record, corpus):
    """`race(work, who, function, texts)` times `function(texts)`, on fresh strings each round."""

    def run(work, who, function, texts, *, rounds=3, prepare=corpora.fresh):
        benchmark.group = f"{corpus.name}: {work}"
        result = benchmark.pedantic(function, setup=lambda: ((prepare(texts),), {}), rounds=rounds)
        if benchmark.stats:
            record(work, who, corpora.size_of(texts), seconds=benchmark.stats.stats.min)
        return result

    def in_turn(work, sides, texts, *, rounds, prepare=corpora.fresh):
        """Time `{who: function}` round by round, so that all meet the same noise.

        `texts` may be `{who: texts}`. pytest-benchmark times the first side, and the others run
        between its rounds. Returns each side's last result.
        """
        inputs = texts if isinstance(texts, dict) else dict.fromkeys(sides, texts)
        first, *others = sides
        seconds, results = {who: [] for who in others}, {}

        def run_others():
            for who in others:
                results[who], given = None, prepare(inputs[who])
                start = time.perf_counter()
                results[who] = sides[who](given)
                seconds[who].append(time.perf_counter() - start)
            return (prepare(inputs[first]),), {}

        benchmark.group = f"{corpus.name}: {work}"
        results[first] = benchmark.pedantic(sides[first], setup=run_others, rounds=rounds)
        if benchmark.stats:
            seconds[first] = benchmark.stats.stats.data
            for who in sides:
                benchmark.extra_info[who] = min(seconds[who])
                record(work, who, corpora.size_of(inputs[who]), seconds=min(seconds[who]))
        return results

    run.in_turn = in_turn
    return run


def pytest_terminal_summary(terminalreporter, config):
    if results := config.stash.get(_RESULTS, None):
        terminalreporter.section("fastbow beside the best peer, worst ratio first")
        terminalreporter.write_line(report.table(results))
        if path := config.getoption("--chart"):
            report.draw_chart(results, path)
