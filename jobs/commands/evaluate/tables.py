"""What `evaluate` prints."""

from plyscore.jobs.views.terminal import say, show_table
from plyscore.ratingnet.evaluation import Figures


def _with_error(figure: Figures | None, number_format: str = ",.0f") -> str | None:
    """Return text such as "184 ± 3"."""
    if figure is None:
        return None
    value = format(figure["value"], number_format)
    if figure["se"] is None:
        return value
    return f"{value} ± {figure['se']:{number_format}}"


def show_errors(groups: dict[str, Figures], heading: str, noun: str) -> None:
    """Print the absolute and the squared errors, as the paper's two tables have them."""
    absolute_rows = []
    squared_rows = []
    for name, figures in groups.items():
        label = [name, f"{figures['count']:,}"]
        absolute_errors = [_with_error(figures["mae"]), _with_error(figures["mean_mae"])]
        squared_errors = [_with_error(figures["mse"]), _with_error(figures["mean_mse"])]
        absolute_rows.append([*label, *absolute_errors, _with_error(figures["share"], ".3f")])
        squared_rows.append([*label, *squared_errors])
    headings = [heading, noun, "Model", "Guessing the mean"]
    show_table("Mean absolute error (MAE)", [*headings, "Model ÷ guessing"], absolute_rows)
    show_table("Mean squared error (MSE)", headings, squared_rows)


def _show_coverage(by_length: Figures) -> None:
    rows = [
        [length, f"{coverage['count']:,}", _with_error(coverage, ".1%")]
        for length, coverage in by_length.items()
    ]
    show_table("The 80% interval", ["Plies", "Games", "Holds the true rating"], rows)


def _show_bias(by_band: Figures, heading: str) -> None:
    rows = [[name, f"{band['sides']:,}", f"{band['bias']:+.0f}"] for name, band in by_band.items()]
    show_table(f"Bias by {heading.lower()}", [heading, "Sides", "Bias"], rows)


def show_game_figures(figures: Figures) -> None:
    """Print the figures of one rating scale."""
    say(f"On the scale {figures['rating_scale']}:")
    show_errors(figures["by_time_class"], "Time class", "Games")
    if figures["interval_coverage"]:
        _show_coverage(figures["interval_coverage"])
    _show_bias(figures["bias_by_true_rating"], "True rating")
    _show_bias(figures["bias_by_estimate"], "Estimate")
    lowest, highest = figures["range_of_estimates"]
    say(f"Estimates run from {lowest:.0f} to {highest:.0f}")
    if figures["gap_correlation"] is not None:
        say(
            "Correlation of the estimated and the true gap between the two players: "
            f"{figures['gap_correlation']:.2f}"
        )
    if figures["own_moves_gap_correlation"] is not None:
        say(
            f"From each side's own moves: MAE {_with_error(figures['own_moves']['mae'])}, "
            f"gap correlation {figures['own_moves_gap_correlation']:.2f}"
        )
