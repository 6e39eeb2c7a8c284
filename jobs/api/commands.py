"""The commands `players`, `sweep`, `calibrate` and `evaluate`, as functions that return tables."""

import contextlib
import os
import pathlib
from collections.abc import Iterable, Iterator, Mapping
from tempfile import TemporaryDirectory

from plyscore.jobs.api.arguments import (
    Day,
    Device,
    Engine,
    Method,
    Path,
    Paths,
    Player,
    Pool,
    as_list,
    public,
)
from plyscore.jobs.api.child import Repeated, run_command
from plyscore.jobs.api.results import (
    CalibrateResult,
    EvaluateResult,
    PlayersResult,
    Summary,
    SweepResult,
    drift_table,
    errors_table,
    open_dataset,
    read_table,
)
from plyscore.jobs.errors import CallError
from plyscore.jobs.storage.file_names import HISTORY, PLAYER_GAMES, PLAYERS_FILE
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.records import calibration_names


@contextlib.contextmanager
def _out_or_temporary(out: Path | None) -> Iterator[Location]:
    if out is not None:
        yield Location.of(os.fspath(out))
        return
    with TemporaryDirectory(prefix="plyscore-") as folder:
        yield Location.of(folder)


def _check_workers_reach(out: Path | None, address: str | None) -> None:
    if out is None and address not in (None, "local"):
        raise CallError("with `address`, give an `out` that every machine of the cluster can reach")


def _without_temporary_paths(summary: Summary, out: Path | None) -> Summary:
    if out is not None:
        return summary
    return summary | {name: None for name in ("out", "page") if name in summary}


@contextlib.contextmanager
def _file_of_exclusions(exclude: Path | Iterable[str] | None) -> Iterator[Path | None]:
    if exclude is None or isinstance(exclude, str | os.PathLike):
        yield exclude
        return
    with TemporaryDirectory(prefix="plyscore-") as folder:
        file = pathlib.Path(folder, "exclude")
        file.write_text("\n".join(exclude), encoding="utf-8")
        yield file


@public
def players(
    scored: Paths,
    out: Path | None = None,
    *,
    player: Player | None = None,
    exclude: Path | Iterable[str] | None = None,
    calibration: Path | None = None,
    allow_unfinished: bool = False,
    address: str | None = None,
) -> PlayersResult:
    """Follow each player's ratings from game to game, as `plyscore players` does.

    Args:
        scored: The OUT of `plyscore score`, or several.
        out: The folder or URL to write to. Without one, no file is kept.
        player: A name or a FIDE id, whose page is written to `out`.
        exclude: The games that must not count, as a list of ids or links, or a file of them.
        calibration: The strength scale. By default each run keeps the one that it was scored with.
        allow_unfinished: Whether to accept scored output whose run is not complete.
        address: The Ray cluster to join. By default the work runs on this machine.

    Returns:
        The table `players`, the dataset `history` with a row for each of their games, and the
        command's `summary`.
    """
    _check_workers_reach(out, address)
    with _out_or_temporary(out) as root, _file_of_exclusions(exclude) as exclusions:
        options = {
            "out": root.url,
            "player": player,
            "exclude": exclusions,
            "calibration": calibration,
            "allow_unfinished": allow_unfinished,
            "address": address,
        }
        events = run_command("players", as_list(scored, "scored"), options)
        return PlayersResult(
            players=read_table(root / PLAYERS_FILE),
            history=open_dataset(root / HISTORY, in_memory=out is None),
            summary=_without_temporary_paths(events["summary"], out),
        )


@public
def sweep(
    scored: Paths,
    out: Path | None = None,
    *,
    player: Player | Iterable[Player] | None = None,
    players_from: Path | None = None,
    among: int | None = None,
    since: Day | None = None,
    until: Day | None = None,
    event: str | Iterable[str] | None = None,
    game: str | int | None = None,
    previous: Path | None = None,
    budget: float | None = None,
    analyse: float | None = None,
    deep: int | None = None,
    calibration: Path = "default",
    nodes: int | None = None,
    stockfish: Path | None = None,
    allow_unfinished: bool = False,
    address: str | None = None,
    progress: bool = False,
) -> SweepResult:
    """Rank players by how unlike honest players they play, as `plyscore sweep` does.

    A flag is a reason to look, and not a verdict.

    Args:
        scored: The OUT of `plyscore score`, or several.
        out: The folder or URL to write to. Without one, the report and the case files are not
            kept, and a stopped sweep starts again from nothing.
        player: Judge only the players with these names or FIDE ids.
        players_from: A file of such names or ids.
        among: The named players were picked from a sweep of so many people, so use its threshold.
        since: The first day whose games are judged, in UTC.
        until: The last such day.
        event: Judge only the games of these events.
        game: Make a case for one reported game, by its id, link or number. It flags nobody.
        previous: The OUT of an earlier sweep, which says whose flag is new and lends its searches.
        budget: The core-hours that Stockfish may take.
        analyse: Set the budget to what this share of the games would cost at `standard`.
        deep: Give the deepest search to so many top players alone. With 0, Stockfish is not run.
        calibration: A file from `calibrate`, with the honest players to compare with.
        nodes: The nodes of the deepest search.
        stockfish: The Stockfish to run. By default it is found in STOCKFISH_PATH or PATH.
        allow_unfinished: Whether to accept scored output whose run is not complete.
        address: The Ray cluster to join. By default the work runs on this machine.
        progress: Whether to show the cost and progress of the searches on stderr.

    Returns:
        The table `players` in order of rank, the dataset `games` with a row for each of their
        games, and the command's `summary`, whose `headline` and `notes` say how to read them.
    """
    _check_workers_reach(out, address)
    with _out_or_temporary(out) as root:
        options = {
            "out": root.url,
            "player": Repeated(as_list(player, "player")),
            "players_from": players_from,
            "among": among,
            "since": since,
            "until": until,
            "event": Repeated(as_list(event, "event")),
            "game": game,
            "previous": previous,
            "budget": budget,
            "analyse": analyse,
            "deep": deep,
            "calibration": calibration,
            "nodes": nodes,
            "stockfish": stockfish,
            "allow_unfinished": allow_unfinished,
            "address": address,
        }
        events = run_command("sweep", as_list(scored, "scored"), options, progress)
        return SweepResult(
            players=read_table(root / PLAYERS_FILE),
            games=open_dataset(root / PLAYER_GAMES, in_memory=out is None),
            summary=_without_temporary_paths(events["summary"], out),
        )


def _prior_values(prior: Mapping[Pool, tuple[float, float]] | None) -> Repeated:
    if prior is None:
        return Repeated()
    if not isinstance(prior, Mapping):
        raise TypeError('`prior` must be a dict such as {"fide": (2150, 300)}')
    return Repeated(f"{pool}={mean:.0f},{sd:.0f}" for pool, (mean, sd) in prior.items())


@public
def calibrate(
    scored: Paths,
    out: Path,
    *,
    method: Method = "default",
    pool: Pool | None = None,
    population: Paths | None = None,
    prior: Mapping[Pool, tuple[float, float]] | None = None,
    seed: int = 0,
    per_player: int = 20,
    per_stratum: int = 5_000,
    most_drift: float | None = None,
    allow_unfinished: bool = False,
    address: str | None = None,
) -> CalibrateResult:
    """Fit the strength scale and the sweep's reference, as `plyscore calibrate` does.

    Args:
        scored: The OUT of `plyscore score`, or several.
        out: The folder or URL whose strength-model.json gets the new version.
        method: "pawnbook" fits as that project does, and "reference" fits only what `sweep` needs.
        pool: The rating pool to fit. By default it is the commonest.
        population: Scored output of unselected games, if `scored` is a selection.
        prior: The mean and sd of the pool's ratings instead, as in {"fide": (2150, 300)}.
        seed: The seed that chooses the sample.
        per_player: The most games of a player to sample in a time class.
        per_stratum: The most sides to sample in each rating band and time class.
        most_drift: Raise DriftError, and add no version, if the same play is surely rated over so
            many points higher or lower than by the last version.
        allow_unfinished: Whether to accept scored output whose run is not complete.
        address: The Ray cluster to join. By default the work runs on this machine.

    Returns:
        The version's `sample`, the table `drift` with an interval for each time class, and the
        command's `summary`.
    """
    root = Location.of(os.fspath(out))
    options = {
        "out": root.url,
        "method": method,
        "pool": pool,
        "population": Repeated(as_list(population, "population")),
        "prior": _prior_values(prior),
        "seed": seed,
        "per_player": per_player,
        "per_stratum": per_stratum,
        "most_drift": most_drift,
        "allow_unfinished": allow_unfinished,
        "address": address,
    }
    events = run_command("calibrate", as_list(scored, "scored"), options)
    summary = events["summary"]
    sample_name, _ = calibration_names(summary["version"])
    intervals = events["drift"]["by_time_class"] if "drift" in events else {}
    return CalibrateResult(read_table(root / sample_name), drift_table(intervals), summary)


@public
def evaluate(
    inputs: Paths,
    out: Path | None = None,
    *,
    model: Path = "default",
    maia: Path | None = None,
    engine: Engine | None = None,
    nodes: int | None = None,
    stockfish: Path | None = None,
    pool: Pool | None = None,
    device: Device = "auto",
    encoding: str | None = None,
    allow_unfinished: bool = False,
    address: str | None = None,
    progress: bool = False,
) -> EvaluateResult:
    """Compare a model's ratings with the true ones, as `plyscore evaluate` does.

    Args:
        inputs: Files, folders, globs or URLs of games or puzzles, or scored output.
        out: The folder or URL for the figures and plots. Without one, no file is kept.
        model: The name of a shipped model, or a file from `plyscore train`.
        maia: The folder with Maia's files, for a large model. By default it is MAIA_PATH, or
            else they are fetched once.
        engine: Where the scores of positions come from. By default archives get none, and scored
            output keeps those that it has.
        nodes: How many nodes Stockfish searches in a usual position.
        stockfish: The Stockfish to run. By default it is found in STOCKFISH_PATH or PATH.
        pool: Whose ratings are in the tags, for games that have no link or FIDE id to say so.
        device: Where the network runs.
        encoding: How to read text that is not UTF-8. By default it is Windows-1252.
        allow_unfinished: Whether to accept scored output whose run is not complete.
        address: The Ray cluster to join. By default the work runs on this machine.
        progress: Whether to count the rated games on stderr.

    Returns:
        The table `errors`, with a row for each scale and time class, and the command's `summary`,
        which has every figure.
    """
    with _out_or_temporary(out) as root:
        options = {
            "out": root.url,
            "model": model,
            "maia": maia,
            "engine": engine,
            "nodes": nodes,
            "stockfish": stockfish,
            "pool": pool,
            "device": device,
            "encoding": encoding,
            "allow_unfinished": allow_unfinished,
            "address": address,
        }
        events = run_command("evaluate", as_list(inputs, "inputs"), options, progress)
    summary = _without_temporary_paths(events["summary"], out)
    return EvaluateResult(errors_table(summary), summary)
