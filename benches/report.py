"""The table of rates and ratios, and the README's chart."""

from typing import NamedTuple

CHART_WORK = ("fit, unigrams", "fit, bigrams", "transform, unigrams", "transform, bigrams")
_COLOURS = {"fastbow": "#1f6feb", "Keras": "#8c959f", "scikit-learn": "#d4a72c"}


class Result(NamedTuple):
    corpus: str
    work: str
    who: str
    size: int
    seconds: float | None = None
    memory: int | None = None

    @property
    def cost(self):
        return self.memory if self.seconds is None else self.seconds

    @property
    def rate(self):
        return self.size / self.seconds / 1e6

    def __str__(self):
        if self.seconds is None:
            return f"{self.memory / 1e6:,.0f} MB"
        return (
            f"{self.seconds * 1e3:,.{3 if self.seconds < 1e-3 else 1}f} ms, {self.rate:,.1f} MB/s"
        )


def table(results):
    """Markdown, with a row for each of fastbow's results."""
    peers = [result for result in results if not result.who.startswith("fastbow")]
    rows = []
    for ours in (result for result in results if result not in peers):
        rivals = [peer for peer in peers if peer[:2] == ours[:2]]
        best = min(rivals, key=lambda peer: peer.cost, default=None)
        ratio = best.cost / max(ours.cost, 1e-9) if best else float("inf")
        comparison = (best.who, str(best), f"{ratio:.1f}×") if best else ("", "", "")
        rows.append((ratio, (ours.corpus, ours.work, ours.who, str(ours), *comparison)))
    lines = [("Corpus", "Work", "Ours", "Figure", "Best peer", "Figure", "Ratio"), ("---",) * 7]
    return "\n".join(f"| {' | '.join(row)} |" for row in lines + [row for _, row in sorted(rows)])


def draw_chart(results, path):
    import matplotlib
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7.5, 3.6), layout="constrained")
    axes = figure.subplots()
    timed = [result for result in results if result.corpus == results[0].corpus and result.seconds]
    for place, (library, colour) in enumerate(_COLOURS.items()):
        ours = [result for result in timed if result.who.startswith(library)]
        rates = [
            max((r.rate for r in ours if r.work.startswith(work)), default=0) for work in CHART_WORK
        ]
        rows = [row + 0.28 * (place - 1) for row in range(len(CHART_WORK))]
        bars = axes.barh(rows, rates, 0.26, color=colour, label=library)
        axes.bar_label(bars, [f"{rate:,.0f}" if rate else "" for rate in rates], padding=3, size=9)
    axes.set_yticks(range(len(CHART_WORK)), CHART_WORK)
    axes.invert_yaxis()
    axes.set_xlabel(f"MB of text a second ({results[0].corpus}, 20,000 features)")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "fastbow"}):
        figure.savefig(path, metadata={"Date": None} if str(path).endswith(".svg") else None)
