"""Draws the result of a race."""

import statistics
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

_COLOURS = ("#2b6cb0", "#dd8a2e", "#3f9b5f", "#8a5fb5")


def draw(ratios: dict[int, dict[str, list[float]]], path: Path) -> None:
    """`ratios` are those of each round, by the number of threads and then by model."""
    models = list(next(iter(ratios.values())))
    figure = Figure(figsize=(1.5 + 0.85 * len(models), 3.4), layout="constrained")
    axes = figure.subplots()
    width = 0.8 / len(ratios)
    for place, (threads, by_model) in enumerate(ratios.items()):
        rounds = [by_model[model] for model in models]
        medians = [statistics.median(each) for each in rounds]
        below = [median - min(each) for median, each in zip(medians, rounds, strict=True)]
        above = [max(each) - median for median, each in zip(medians, rounds, strict=True)]
        axes.bar(
            [i - 0.4 + (place + 0.5) * width for i in range(len(models))],
            medians,
            width,
            yerr=[below, above],
            color=_COLOURS[place % len(_COLOURS)],
            label=f"{threads} thread{'s' * (threads > 1)}",
        )
    axes.axhline(1, color="black", linewidth=0.8)
    axes.set_xticks(range(len(models)), models, rotation=25, horizontalalignment="right")
    axes.set_ylabel("faster baseline's time / Ingot's")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper right", ncols=len(ratios), frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "ingot"}):
        figure.savefig(path, metadata={"Date": None})
