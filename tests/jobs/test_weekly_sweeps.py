"""Sweeping one growing scored output again and again: its filters, and --previous."""

import json
import shutil
from datetime import date

import pandas as pd
import pyarrow as pa
import pytest

from plyscore.jobs.commands.sweep.event_record import EVENT_NAME, without_opponents
from plyscore.jobs.commands.sweep.job import SweepJob
from plyscore.jobs.errors import CallError
from plyscore.jobs.storage.locations import Location
from tests.leagues import CHEATS, QUIET_GAME, league, pgn, scored_folder
from tests.support import RELEASED, in_process

pytestmark = pytest.mark.usefixtures("brief_report")

VERSION_3 = RELEASED.parent / "version-3"


class Stopped(Exception):
    pass


def sweep(scored, out, *options):
    in_process("sweep", scored, "--out", out, "--deep", 0, *options)
    return pd.read_parquet(out / "players.parquet").set_index("player")


def games_of(out):
    return pd.read_parquet(out / "player_games")


def game(number, **tags):
    usual = {"White": "Ann", "Black": f"b{number}", "WhiteElo": 1500, "BlackElo": 1500}
    return pgn(number, QUIET_GAME, **usual | tags)


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_days_give_the_verdicts_of_scoring_only_those_days(tmp_path, swept, reference):
    days = "--since", "2025-01-03", "--until", "2025-01-14"
    (tmp_path / "league.pgn").write_text(league(40, 16, seed=2, cheats=CHEATS))
    in_process(
        "score", tmp_path / "league.pgn", "--out", tmp_path / "in", "--engine", "embedded", *days
    )
    alone = sweep(tmp_path / "in", tmp_path / "alone", "--calibration", reference)
    filtered = sweep(swept / "in", tmp_path / "filtered", "--calibration", reference, *days)
    assert set(filtered.games) == {12} and set(filtered.index[filtered.flagged]) == set(CHEATS)
    columns = ["status", "score", "threshold", "judged_moves", "z_results"]
    pd.testing.assert_frame_equal(filtered[columns], alone[columns], atol=0.002)


@pytest.fixture(scope="module")
def events(tmp_path_factory):
    broadcast = {"Event": "Round 2: Ann - Bo", "BroadcastName": "Tromsø Masters"}
    texts = [
        game(1, Event="City Open", Round=1, Date="2025.01.01"),
        game(2, Event="CITY  open", Round=2, Date="2025.01.02"),
        game(3, Event="City Open B", Date="2025.02.01", White="Cy"),
        game(4, **broadcast, Date="2025.03.01"),
        game(5),
    ]
    return scored_folder(tmp_path_factory.mktemp("events") / "in", "".join(texts), engine="off")


@pytest.mark.parametrize(
    ("options", "numbers"),
    [
        (["--event", "city open"], {1, 2}),
        (["--event", "tromso", "--event", "City Open B"], {3, 4}),
        (["--event", "open", "--since", "2025-01-20"], {3}),
        (["--until", "2025-01-01"], {1}),
    ],
)
def test_events_as_people_type_them(tmp_path, events, options, numbers):
    sweep(events, tmp_path, *options)
    assert {int(game_id[-1]) for game_id in games_of(tmp_path).game_id} == numbers
    assert json.loads((tmp_path / "sweep.json").read_text())["games"] == len(numbers)


def test_a_wrong_choice_of_games_changes_nothing(tmp_path, events):
    sweep(events, tmp_path)
    anns = games_of(tmp_path).query("player == 'Ann'")
    assert list(anns.event[:3]) == ["City Open", "CITY  open", "Tromsø Masters"]
    assert list(anns["round"][:3]) == ["1", "2", "2"] and list(anns.game_number) == [1, 2, 3, 4]
    before = contents(tmp_path)
    refusals = {
        ("--event", "open"): "fits several events: .*City Open B",
        ("--event", "Oslo"): "no game is in an event called Oslo. The events are .*Tromsø Masters",
        ("--since", "2026-01-01"): "no scored game was played from 2026-01-01, and 1 ha",
        ("--event", "City Open", "--player", "Cy"): "no standard game .* City Open is by Cy",
        ("--game", "lichess:99999999"): "has the id lichess:99999999",
        ("--game", "lichess:00000001", "--player", "Cy"): "Cy did not play the game",
        ("--previous", events): "is not the OUT of a sweep",
    }
    for options, message in refusals.items():
        with pytest.raises(CallError, match=message):
            sweep(events, tmp_path, *options)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"since": date(2025, 2, 1), "until": date(2025, 1, 1)}, "Swap them"),
        ({"events": [" "]}, "Give the event's name"),
        ({"game": "1", "events": ["Open"]}, "no use for --event"),
        ({"among": 5}, "for use with --player"),
        ({"among": 0, "named": ["Ann"]}, "from 1"),
        ({"deep": -1}, "from 0 to"),
        ({"share": 2}, "at most 1"),
        ({"hours": -1}, "must be 0 or more"),
        ({"hours": float("nan")}, "must be 0 or more"),
        ({"hours": 1, "share": 0.1}, "Give one of them"),
        ({"hours": 1, "deep": 0}, "runs no Stockfish"),
        ({"nodes": 777}, "Give --nodes from 1,250"),
    ],
)
def test_the_job_refuses_wrong_options(options, message):
    with pytest.raises(CallError, match=message):
        SweepJob(Location.of("out"), **options)


def test_games_outside_the_filter_say_who_is_who_and_whose_rating_was_settled(tmp_path):
    new_account = [1500, 1700, 1710, 1715, 1720]
    texts = [
        game(day, White="Bo", WhiteElo=elo, Date=f"2025.01.0{day}")
        for day, elo in enumerate(new_account, 1)
    ]
    texts.append(game(6, White="Quill, Ansel", WhiteFideId=41, Date="2025.01.01"))
    texts.append(game(7, White="Quill,A", Date="2025.01.05"))
    scored = scored_folder(tmp_path / "in", "".join(texts), engine="off")
    players = sweep(scored, tmp_path / "out", "--since", "2025-01-04")
    assert players.fide_id["Quill, Ansel"] == 41 and players.games["Quill, Ansel"] == 1
    assert players.unsettled_games["Bo"] == players.games["Bo"] == 2


def test_a_game_is_not_lost_to_a_copy_from_another_source(tmp_path):
    linked = game(1, Event="Relay", Date="2025.01.01")
    copy = game(1, Event="City Open", Date="2025.01.01", Site="Hall")
    scored = scored_folder(tmp_path / "in", linked + copy, engine="off")
    for options in (["--event", "City Open"], ["--game", 2]):
        sweep(scored, tmp_path / "out", *options)
        assert list(games_of(tmp_path / "out").event) == ["City Open"] * 2


def test_previous_says_who_is_new_even_in_its_own_folder_and_after_a_stop(
    tmp_path, swept, reference, monkeypatch, capsys
):
    def new_flags(*options):
        players = sweep(swept / "in", tmp_path, "--calibration", reference, *options)
        assert players.flagged.any() and players.is_new.notna().all()
        return set(players.index[players.is_new])

    def stop(*_):
        raise Stopped

    assert pd.read_parquet(swept / "players.parquet").is_new.isna().all()
    weekly = "--previous", tmp_path
    assert new_flags(*weekly, "--player", CHEATS[0]) == {CHEATS[0]}
    with monkeypatch.context() as patch, pytest.raises(Stopped):
        patch.setattr("plyscore.jobs.commands.sweep.job.write_report", stop)
        new_flags(*weekly)
    with pytest.raises(CallError, match="is an unfinished sweep"):
        sweep(swept / "in", tmp_path / "other", *weekly)
    capsys.readouterr()
    assert new_flags(*weekly) == {CHEATS[1]}
    said = capsys.readouterr().out
    assert "new since the previous sweep: 1 of 2" in said
    assert said.count("flagged (new)") == said.count("flagged (as before)") == 1
    assert new_flags(*weekly) == {CHEATS[1]}
    assert new_flags("--previous", swept) == set()


@pytest.mark.parametrize("most_listed", [1, 1000])
def test_the_case_of_a_flag_that_no_longer_stands_is_written_again(
    tmp_path, swept, reference, monkeypatch, most_listed
):
    weekly = "--calibration", reference, "--previous", tmp_path
    assert sweep(swept / "in", tmp_path, *weekly).flagged.sum() == 2
    cases = contents(tmp_path / "cases")
    for module in ("screening", "findings"):
        monkeypatch.setattr(f"plyscore.jobs.commands.sweep.{module}.MOST_LISTED", most_listed)
    assert not sweep(swept / "in", tmp_path, *weekly, "--until", "2025-01-01").flagged.any()
    for file, flagged_case in cases.items():
        assert file.read_bytes() != flagged_case
        assert "An earlier sweep flagged them" in file.read_text()
    sweep(swept / "in", tmp_path, *weekly, "--until", "2025-01-01")
    assert set(contents(tmp_path / "cases/withdrawn").values()) == set(cases.values())


def test_a_flag_is_withdrawn_from_the_case_under_an_earlier_name(tmp_path, reference):
    text = league(40, 16, seed=2, cheats=("Quill, Ansel",))
    with_an_id = text.replace(
        '[White "Quill, Ansel"]', '[White "Quill, Ansel"]\n[WhiteFideId "41"]'
    )
    with_an_id = with_an_id.replace(
        '[Black "Quill, Ansel"]', '[Black "Quill, Ansel"]\n[BlackFideId "41"]'
    )
    out = tmp_path / "out"
    weekly = "--calibration", reference, "--previous", out
    assert sweep(scored_folder(tmp_path / "first", text), out, *weekly).flagged.sum() == 1
    ((file, flagged_case),) = contents(out / "cases").items()
    sweep(scored_folder(tmp_path / "second", with_an_id), out, *weekly, "--until", "2025-01-01")
    assert file.read_bytes() == (out / "cases/quill-ansel-fide-41.html").read_bytes()
    assert list(contents(out / "cases/withdrawn").values()) == [flagged_case]


def test_only_a_match_loses_the_opponents_name():
    events = ["Open Costa Brava", "Quill - Costa, 2025"]
    games = pa.table({EVENT_NAME: events, "opponent": ["Costa, Leonardo"] * 2})
    shown = without_opponents({"player": "Quill, Ansel"}, games)[EVENT_NAME]
    assert shown.to_pylist() == ["Open Costa Brava", "Quill - …, 2025"]


def test_a_match_loses_the_opponents_name_however_the_players_are_spelt():
    games = pa.table({EVENT_NAME: ["Kvernoy-Hansen"] * 2, "opponent": ["Hansén, Kari", "Hansen,K"]})
    shown = without_opponents({"player": "Kvernøy, Aksel"}, games)[EVENT_NAME]
    assert shown.to_pylist() == ["Kvernoy-…"] * 2


@pytest.mark.parametrize(
    ("player", "opponent", "shown"),
    [("Yu, Ansel", "Quill, Bo", "…-Yu Match"), ("Quill, Bo", "Yu, Ansel", "Quill-… Match")],
)
def test_a_surname_of_two_letters_is_taken_out_too(player, opponent, shown):
    games = pa.table({EVENT_NAME: ["Quill-Yu Match"], "opponent": [opponent]})
    assert without_opponents({"player": player}, games)[EVENT_NAME].to_pylist() == [shown]


@pytest.mark.parametrize(
    ("flag", "is_new"),
    [
        ({"player": "Quill,A", "pool": "lichess"}, False),  # as releases with no ids stored it
        ({"player": "Quill,A"}, False),
        ({"player": "Quill,A", "pool": "chesscom"}, True),
        ({"player": "Another spelling", "fide_id": 41, "pool": "lichess"}, False),
        ({"player": "Quill, Ansel", "fide_id": 42, "pool": "lichess"}, True),
    ],
)
def test_previous_knows_a_person_under_any_spelling(tmp_path, reference, flag, is_new):
    text = league(2, 32, seed=2, cheats=("Quill, Ansel",))
    for colour in ("White", "Black"):
        tag = f'[{colour} "Quill, Ansel"]'
        text = text.replace(tag, f'[{colour} "Quill,A"]', 1)
        text = text.replace(tag, f'{tag}\n[{colour}FideId "41"]')
    previous = shutil.copytree(VERSION_3 / "sweep", tmp_path / "previous")
    pd.DataFrame([flag | {"flagged": True}]).to_parquet(previous / "players.parquet")
    options = "--previous", previous, "--calibration", reference
    players = sweep(scored_folder(tmp_path / "in", text), tmp_path / "out", *options)
    assert players.flagged["Quill, Ansel"]
    assert players.is_new["Quill, Ansel"] == is_new


def test_a_released_sweep_can_be_the_previous_one_and_out_at_once(tmp_path, swept, reference):
    out = shutil.copytree(VERSION_3 / "sweep", tmp_path / "sweep")
    players = sweep(swept / "in", out, "--previous", out, "--calibration", reference)
    assert set(players.index[players.is_new]) == set(CHEATS)
