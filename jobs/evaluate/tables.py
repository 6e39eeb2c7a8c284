"""The tables that `evaluate` prints."""

from jobs.views.terminal import say, show_table
from ratingnet.evaluation import Figures


def _with_error(figure: Figures | None, layout: str = ",.0f") -> str | None:
    if figure is None:
        return None
    error = "" if figure["se"] is None else f" ± {figure['se']:{layout}}"
    return f"{figure['value']:{layout}}{error}"


def show_errors(groups: dict[str, Figures], heading: str, noun: str) -> None:
    """The paper's two tables."""
    absolute, squared = [], []
    for name, figures in groups.items():
        label = name, f"{figures['count']:,}"
        share = _with_error(figures["share"], ".3f")
        absolute.append(
            [*label, _with_error(figures["mae"]), _with_error(figures["mean_mae"]), share]
        )
        squared.append([*label, _with_error(figures["mse"]), _with_error(figures["mean_mse"])])
    headings = [heading, noun, "Model", "Guessing the mean"]
    show_table("Mean absolute error (MAE)", [*headings, "Share"], absolute)
    show_table("Mean squared error (MSE)", headings, squared)


def show_game_figures(figures: Figures) -> None:
    show_errors(figures["by_time_class"], "Time class", "Games")
    if coverage := figures["interval_coverage"]:
        rows = (
            [name, f"{held['count']:,}", _with_error(held, ".1%")]
            for name, held in coverage.items()
        )
        show_table("The 80% interval", ["Plies", "Games", "Holds the true rating"], rows)
    for key, heading in [("bias_by_true_rating", "True rating"), ("bias_by_estimate", "Estimate")]:
        rows = (
            [name, f"{band['sides']:,}", f"{band['bias']:+.0f}"]
            for name, band in figures[key].items()
        )
        show_table(f"Bias by {heading.lower()}", [heading, "Sides", "Bias"], rows)
    say("Estimates run from {:.0f} to {:.0f}".format(*figures["range_of_estimates"]))
    if figures["gap_correlation"] is not None:
        say(f"Correlation of the predicted and the true gap: {figures['gap_correlation']:.2f}")
    if figures["own_moves_gap_correlation"] is not None:
        say(
            f"From each side's own moves: MAE {_with_error(figures['own_moves']['mae'])}, "
            f"gap correlation {figures['own_moves_gap_correlation']:.2f}"
        )
