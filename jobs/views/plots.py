"""Plots of errors, as PNG."""

import io

from matplotlib.figure import Figure

from plyscore.games.jit import Array


def png(figure: Figure) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=130, bbox_inches="tight")
    return file.getvalue()


def error_by_ply(errors: dict[int, float], error_of_mean: float) -> bytes:
    figure = Figure((6, 4), layout="constrained")
    axes = figure.subplots()
    axes.plot(
        list(errors), list(errors.values()), marker="o", label="the model, in games that long"
    )
    axes.axhline(
        error_of_mean, color="grey", linestyle="--", label="guessing the mean, in all games"
    )
    axes.set(xlabel="Plies seen", ylabel="Mean absolute error", ylim=(0, None))
    axes.legend(loc="lower left")
    return png(figure)


def predicted_against_true(truth: Array, ratings: Array) -> bytes:
    figure = Figure((5.6, 4.6), layout="constrained")
    axes = figure.subplots()
    ends = min(truth.min(), ratings.min()) - 50, max(truth.max(), ratings.max()) + 50
    cells = axes.hexbin(
        truth.ravel(), ratings.ravel(), gridsize=40, extent=(*ends, *ends), mincnt=1
    )
    axes.plot(ends, ends, color="grey", linestyle="--")
    axes.set(xlabel="True rating", ylabel="Predicted rating", aspect="equal")
    figure.colorbar(cells, label="Count")
    return png(figure)
