"""The commands as Python functions."""

import enum
import inspect
import json
import shutil
import signal
import tempfile
import typing
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import psutil
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import plyscore
from plyscore import CallError, DriftError, JobError, JobWarning
from plyscore.games.columns import with_columns
from plyscore.jobs.api import child, commands
from plyscore.jobs.api.arguments import in_python_terms
from plyscore.jobs.cli.main import app
from tests.leagues import CHEATS, league, scored, scored_folder
from tests.support import in_process, rated_pgn

COMMANDS = {each.callback.__name__: each.callback for each in app.registered_commands}
OF_THE_TERMINAL = {"verbose", "json"}
# `score_files` works in the caller's process and writes nothing.
OF_A_STORED_RUN = {"out", "dry_run", "overwrite", "replace", "allow_unfinished"}
OF_A_CLUSTER = {"address", "stall_minutes"}
FUNCTIONS = ["players", "sweep", "calibrate", "evaluate"]


@pytest.fixture(scope="module")
def games(tmp_path_factory):
    return scored_folder(tmp_path_factory.mktemp("api") / "scored", league(20, 6))


def options_of(command):
    parameters = inspect.signature(COMMANDS[command]).parameters
    return {name: each for name, each in parameters.items() if name not in OF_THE_TERMINAL}


def choices_in(annotation):
    if isinstance(annotation, enum.EnumType):
        return {member.value for member in annotation}
    if typing.get_origin(annotation) is typing.Literal:
        return set(typing.get_args(annotation))
    return {value for part in typing.get_args(annotation) for value in choices_in(part)}


@pytest.mark.parametrize("command", ["score", *FUNCTIONS])
def test_a_function_has_every_option_of_its_command(command):
    options = options_of(command)
    if command == "score":
        function = plyscore.score_files
        for name in OF_A_STORED_RUN | OF_A_CLUSTER:
            del options[name]
    else:
        function = getattr(plyscore, command)
    parameters = inspect.signature(function).parameters
    assert options.keys() == parameters.keys() - {"progress", "engines"}

    described = function.__doc__
    if command == "score":
        described += plyscore.score_games.__doc__
    for name, option in options.items():
        assert f" {name}: " in described
        if choices_in(option.annotation):
            assert choices_in(parameters[name].annotation) == choices_in(option.annotation), name
        if option.default not in (None, option.empty) and name != "out":
            assert parameters[name].default == option.default, name


def test_the_scoring_functions_have_the_same_options():
    of_games, of_files, of_datasets = (
        dict(inspect.signature(function).parameters)
        for function in (plyscore.score_games, plyscore.score_files, plyscore.score_dataset)
    )
    filters = {"player", "players_from", "time_class", "since", "until", "sample", "seed"}
    for name in of_files.keys() - filters - {"inputs", "progress", "engines"}:
        assert of_games[name] == of_files[name] == of_datasets[name]


@pytest.mark.parametrize("command", FUNCTIONS)
def test_every_argument_reaches_the_command(command, monkeypatch):
    class StoppedError(Exception):
        pass

    def stop(name, inputs, options, *_):
        raise StoppedError(child.command_line(name, inputs, options))

    monkeypatch.setattr(commands, "run_command", stop)
    inputs, *names = options_of(command)
    arguments = {name: f"/{name}" for name in names}
    expected = {name: f"--{name.replace('_', '-')}=/{name}" for name in names}
    expected["allow_unfinished"] = "--allow-unfinished"
    if command == "calibrate":
        arguments["prior"] = {"fide": (2150, 300.0)}
        expected["prior"] = "--prior=fide=2150,300"
    with pytest.raises(StoppedError) as stopped:
        getattr(plyscore, command)(**{inputs: ["a", "-b"]}, **arguments)
    (words,) = stopped.value.args
    assert words[-3:] == ["--", "a", "-b"]
    assert set(words[2:-3]) == set(expected.values())


def test_players_gives_the_commands_tables_quietly_and_from_any_thread(
    games, tmp_path, capfd, monkeypatch
):
    excluded = tmp_path / "excluded.txt"
    excluded.write_text("lichess:00000001")
    in_process("players", games, "--out", tmp_path / "out", "--exclude", excluded)
    capfd.readouterr()
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    with ThreadPoolExecutor() as thread:
        result = thread.submit(plyscore.players, games, exclude=["lichess:00000001"]).result()
    assert result.players.equals(pq.read_table(tmp_path / "out/players.parquet"))
    assert result.history.to_table().equals(pq.read_table(tmp_path / "out/history"))
    assert (result.summary["excluded_games"], result.summary["out"]) == (1, None)
    assert capfd.readouterr() == ("", "") and not list((tmp_path / "temporary").iterdir())


def test_sweep_on_s3_with_a_warning_at_the_callers_line(swept, reference, bucket, capfd):
    options = {"deep": 0, "calibration": reference}
    everyone = plyscore.sweep([swept / "in"], f"{bucket}/out", **options)
    assert everyone.players.equals(pq.read_table(swept / "players.parquet"))
    assert everyone.summary["flagged"] == len(CHEATS)
    assert everyone.games.count_rows() == 40 * 16

    with pytest.warns(JobWarning, match="Case files of earlier sweeps") as told:
        one = plyscore.sweep(
            swept / "in", f"{bucket}/out", player=CHEATS[0], since=date(2025, 1, 5), **options
        )
    assert one.players.select(["player", "games"]).to_pylist() == [
        {"player": CHEATS[0], "games": 12}
    ]
    assert told[0].filename == __file__ and capfd.readouterr().out == ""


def test_calibrate_raises_on_drift_and_returns_it(reference, tmp_path):
    out = shutil.copytree(reference, tmp_path / "out", ignore=shutil.ignore_patterns("in"))
    month = scored(league())
    higher = {name: pc.add(month[name], 100).cast("int16") for name in ("white_elo", "black_elo")}
    folder = scored_folder(tmp_path / "month", with_columns(month, higher))
    with pytest.raises(DriftError, match=r"rapid \+100 .* leave out `most_drift`"):
        plyscore.calibrate(folder, out, most_drift=50)
    sample, drift, summary = plyscore.calibrate(str(folder), str(out))
    assert (len(sample), summary["version"], summary["is_new"]) == (2000, 2, True)
    assert drift["time_class"].to_pylist() == ["rapid"]
    assert drift["unshrunk"].to_pylist() == pytest.approx([100], abs=1)


def test_evaluate_gives_the_errors_of_games_and_of_puzzles(tmp_path, capfd):
    (tmp_path / "games.pgn").write_text(rated_pgn(10))
    errors, summary = plyscore.evaluate(tmp_path / "games.pgn", tmp_path / "out", progress=True)
    stored = json.loads((tmp_path / "out/evaluation.json").read_text())["by_time_class"]
    assert (
        errors["time_class"].to_pylist() == ["blitz", "all"] and summary["by_time_class"] == stored
    )
    row = errors.to_pylist()[-1]
    assert {"value": row["mae"], "se": row["mae_se"]} == stored["all"]["mae"]
    assert "10 games" in capfd.readouterr().err

    puzzles = "PuzzleId,FEN,Moves,Rating\na,4k3/8/8/8/8/8/8/R3K3 b - - 0 1,e8d8 a1a8,900\n"
    (tmp_path / "puzzles.csv").write_text(puzzles)
    (row,) = plyscore.evaluate(tmp_path / "puzzles.csv", model="puzzles").errors.to_pylist()
    assert row["count"] == 1 and row["mae"] > 0 and row["share"] is None


def test_wrong_calls(games, tmp_path):
    unfinished = scored_folder(tmp_path / "unfinished", "1. e4 *", complete=False)
    for call, error, said in [
        (lambda: plyscore.players(tmp_path / "missing"), CallError, "not found"),
        (lambda: plyscore.players(unfinished), CallError, "add allow_unfinished=True"),
        (lambda: plyscore.players(games, player=["a", "b"]), TypeError, "`player` .* list"),
        (lambda: plyscore.players(games, address="auto"), CallError, "give an `out`"),
        (lambda: plyscore.players([]), CallError, "`scored` is empty"),
        (lambda: plyscore.sweep(games, depth=9), TypeError, "'depth'. It takes .* deep,"),
        (lambda: plyscore.sweep(games, deep=0, budget=1), CallError, "^deep=0 runs no .*`budget`"),
        (lambda: plyscore.sweep(games, since="May"), CallError, "^Invalid value for `since`"),
        (lambda: plyscore.calibrate(games, tmp_path, pool="uscf"), CallError, "`pool`.*'fide'"),
    ]:
        with pytest.raises(error, match=said):
            call()


def test_only_a_functions_own_options_are_reworded():
    message = "/a/--out is from --engine off. Give --method reference, --seed 3 or --out 2025/x"
    assert in_python_terms(message, dict.fromkeys(["method", "seed", "out"])) == (
        '/a/--out is from --engine off. Give method="reference", seed=3 or `out` 2025/x'
    )


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_command_that_is_stopped_leaves_no_process(games, tmp_path, monkeypatch, is_killed):
    others = set(psutil.Process().children(recursive=True))
    handler = signal.getsignal(signal.SIGTERM)
    started = set()

    def stop(*_):
        started.update(set(psutil.Process().children(recursive=True)) - others)
        if not is_killed:
            raise KeyboardInterrupt
        for process in started:
            process.kill()

    monkeypatch.setattr(child.ProgressBar, "say", stop)  # it is told of the cost of a search
    expected = (
        pytest.raises(JobError, match="-9") if is_killed else pytest.raises(KeyboardInterrupt)
    )
    with expected:
        plyscore.sweep(games, tmp_path, deep=5)
    _, alive = psutil.wait_procs(started, timeout=10)
    assert started and not alive and signal.getsignal(signal.SIGTERM) == handler
    assert not json.loads((tmp_path / "sweep.json").read_text())["complete"]
