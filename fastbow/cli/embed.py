"""`fastbow embed`."""

from argparse import Namespace
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from fastbow._support.atomic import replacing
from fastbow._support.extras import require
from fastbow._support.threads import thread_count
from fastbow.classify._models.embeddings import word2vec, write_vectors
from fastbow.cli.data import training_texts
from fastbow.cli.flags.shared import given
from fastbow.cli.outputs import check_outputs
from fastbow.cli.terminal import print_figures, print_json, print_table
from fastbow.corpus._read_options import note
from fastbow.vectorizer import Vectorizer

_NEIGHBOURS = 10
_WORDS_DRAWN = 300
_PERPLEXITY = 20


def run(arguments: Namespace) -> None:
    if not (arguments.output or arguments.neighbours or arguments.picture):
        raise ValueError("Say what you want: -o FILE, --neighbours WORD or --picture FILE.")
    check_outputs([arguments.output, arguments.picture], [arguments.data])
    if arguments.picture and Path(arguments.picture).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise ValueError("The picture's name must end in .png, .svg or .pdf.")
    vectorizer = Vectorizer(output_mode="int", ragged=True, min_df=arguments.min_df)
    ids = vectorizer.fit_transform(training_texts(arguments, arguments.data, "Reading"))
    vectors = word2vec(
        vectorizer.get_vocabulary(),
        ids,
        threads=thread_count(arguments.threads),
        **given(arguments, "method", "dimensions", "window", "epochs", "seed"),
    )
    neighbours = {}
    for asked in arguments.neighbours:
        word = " ".join(vectorizer.tokenize(asked))
        if word in vectors:
            neighbours[word] = vectors.most_similar(word, topn=_NEIGHBOURS)
        else:
            note(
                f"{asked!r} has no vector: it is not one word that is in {arguments.min_df} texts."
            )

    with ExitStack() as outputs:
        if arguments.picture:
            _draw(vectors, neighbours, outputs.enter_context(replacing(arguments.picture)))
        if arguments.output:
            write_vectors(vectors, arguments.output)
    if arguments.json:
        print_json(
            {"words": len(vectors), "dimensions": vectors.vector_size, "neighbours": neighbours}
        )
        return
    print_figures("Vectors", {"Words": f"{len(vectors):,}", "Dimensions": vectors.vector_size})
    for word, nearest in neighbours.items():
        print_table(
            f"Nearest to {word}", None, ([other, f"{cosine:.3f}"] for other, cosine in nearest)
        )


def _draw(vectors: Any, neighbours: dict[str, Any], path: Path) -> None:
    """The commonest words, and in red the words asked about with their neighbours."""
    marked = [*neighbours, *(word for nearest in neighbours.values() for word, _ in nearest)]
    words = list(dict.fromkeys([*vectors.index_to_key[:_WORDS_DRAWN], *marked]))
    if len(words) < 3:
        raise ValueError("There are too few words to draw.")
    TSNE = require("sklearn.manifold", extra="embeddings").TSNE
    perplexity = min(_PERPLEXITY, len(words) - 1)
    points = TSNE(perplexity=perplexity, metric="cosine", random_state=0).fit_transform(
        vectors[words]
    )
    figure = require("matplotlib.figure", extra="embeddings").Figure((14, 11), layout="constrained")
    axes = figure.add_subplot()
    axes.set_axis_off()
    axes.scatter(*points.T, s=6)
    for word, point in zip(words, points, strict=True):
        colour = "firebrick" if word in marked else "black"
        axes.annotate(
            word, point, (2, 2), textcoords="offset points", size=8, color=colour, parse_math=False
        )
    figure.savefig(path, dpi=110)
