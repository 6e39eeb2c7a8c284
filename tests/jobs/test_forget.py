"""`forget`: the person is really gone, stays out, and takes nobody else along."""

import gzip
import itertools
import json
import shutil

import fsspec
import pyarrow.parquet as pq
import pytest

from plyscore import CallError, open_scored
from plyscore.jobs.scored.writer import ScoredWriter
from plyscore.jobs.storage.locations import Location
from tests.jobs.shuffled import BAD_GAME, Stopped, every_stop, stamps
from tests.jobs.test_other_programs import provenance_of, with_duckdb
from tests.leagues import pgn
from tests.support import RELEASED, games_in, in_process

pytestmark = pytest.mark.usefixtures("committed")

NAME = "Zebra_Finch"  # it sorts last, so it is in the Parquet statistics
_numbers = itertools.count(1)


def game(white, black, moves="1. e4 e5", **tags):
    return pgn(next(_numbers), moves, White=white, Black=black, **tags)


def month(name=NAME):
    """Eight games of others and five of theirs, and one rejected text of each."""
    others = [game(f"Ann{number}", f"Bo{number}") for number in range(8)]
    theirs = [game(name, "Ann1"), game("Bo2", name.upper()), game(name, "Cy"), game("Cy", name)]
    rejected = [game(name, "Di", BAD_GAME), game("Di", "Ann1", BAD_GAME)]
    return "".join([theirs[0], *others[:6], *rejected, *theirs[1:], *others[6:], game(name, "Ed")])


def score(inputs, out, *options):
    in_process("score", inputs, "--out", out, "--engine", "off", *options)
    return out


def scored_text(folder, text, *options):
    (folder / "dumps").mkdir(exist_ok=True)
    (folder / "dumps/january.pgn").write_text(text)
    return score(folder / "dumps", folder / "out", *options)


def forget(out, *players):
    in_process("forget", out, *(word for player in players for word in ("--player", player)))


def players_in(out):
    games = games_in(out)
    return sorted({*games["white"].to_pylist(), *games["black"].to_pylist()})


def assert_no_trace(out, name=NAME):
    """Parquet is compressed, so its rows are searched as well as its bytes."""
    for file in filter(lambda path: path.is_file(), out.rglob("*")):
        content = file.read_bytes()
        if content.startswith(b"PAR1"):
            content += repr(pq.ParquetFile(file).read().to_pydict()).encode()
        assert name.lower().encode() not in content.lower(), file


def assert_record_is_true(out, scored, rejected):
    games, texts, run = open_scored(out, allow_unfinished=True)
    counts = run["counts"]
    assert (games.count_rows(), texts.count_rows()) == (scored, rejected)
    assert (counts["scored"], counts["rejected"]) == (scored, rejected)
    assert counts["read"] == scored + rejected + counts["filtered"]
    published = rejected - run["progress"]["unpublished"]["rejected"]
    assert sum(run["rejected_by_reason"].values()) == published


def test_their_games_go_and_the_others_stay_as_they_were(tmp_path, capsys):
    out = scored_text(tmp_path, month() + game(f"{NAME[:-1]}k", "Zebra-Finch") + 12 * month("Fay"))
    before = games_in(out).to_pylist()
    untouched = dict(sorted(stamps(out).items())[2:])
    with pytest.raises(AssertionError):
        assert_no_trace(out)
    forget(out, NAME.lower())

    assert_no_trace(out)
    others = [row for row in before if NAME.lower() not in f"{row['white']} {row['black']}".lower()]
    assert games_in(out).to_pylist() == others
    assert_record_is_true(out, len(before) - 5, 25)
    assert untouched and untouched.items() < stamps(out).items()
    assert provenance_of(min(stamps(out)))["models"] == [open_scored(out).run["model"]]
    said = capsys.readouterr().out
    assert "Removed 5 games and 1 rejected texts" in said
    assert all(f"  {command}: " in said for command in ("export", "players", "sweep", "calibrate"))

    files = stamps(out)
    forget(out, NAME)
    assert stamps(out) == files


def test_they_stay_out_of_later_dumps_replaced_files_and_a_fresh_start(tmp_path, capsys, committed):
    out = scored_text(tmp_path, month())
    dumps = tmp_path / "dumps"
    forget(out, NAME)
    committed.clear()
    score(dumps, out)
    assert not committed

    (dumps / "february.pgn").write_text(month())
    score(dumps, out)
    assert "games of forgotten players, which are not counted: 6" in capsys.readouterr().out
    assert_record_is_true(out, 16, 2)
    # A longer version in another place is known by its games, of which the first is theirs.
    (dumps / "all-january.pgn").write_text((dumps / "january.pgn").read_text() + game("Gus", "Hal"))
    (dumps / "january.pgn").unlink()
    for options in ([], ["--replace", dumps / "february.pgn"], ["--overwrite"]):
        score(dumps, out, *options)
        assert_record_is_true(out, 17, 2)
        assert_no_trace(out)


def test_rescoring_carries_everybody_who_was_forgotten_in_any_run(tmp_path):
    for name in (NAME, "Quetzal"):
        (tmp_path / name[0]).mkdir()
        forget(scored_text(tmp_path / name[0], month(NAME) + month("Quetzal")), name)
    both = tmp_path / "both"
    in_process("score", tmp_path / "Z/out", tmp_path / "Q/out", "--out", both)
    assert_record_is_true(both, 32, 4)
    (tmp_path / "later.pgn").write_text(month(NAME) + month("Quetzal"))
    score(tmp_path / "later.pgn", both)
    assert_record_is_true(both, 48, 6)
    assert_no_trace(both, NAME)
    assert_no_trace(both, "Quetzal")


def test_the_name_leaves_file_names_and_filters_and_the_command_still_goes_on(tmp_path, committed):
    dumps = tmp_path / "dumps"
    dumps.mkdir()
    own = dumps / f"lichess_{NAME}_2025.pgn"
    own.write_text(month())
    filters = ["--player", NAME, "--player", "Ann1"]
    out = score(dumps, tmp_path / "out", *filters)
    forget(out, NAME)
    assert_no_trace(out)
    assert_record_is_true(out, 1, 1)

    committed.clear()
    score(dumps, out, *filters)
    assert not committed
    (dumps / f"{NAME.lower()}.pgn").write_text(month())
    score(dumps, out, "--player", "Ann1")
    assert_record_is_true(out, 2, 2)
    assert_no_trace(out)
    with pytest.raises(CallError, match="other filters"):
        score(dumps, out)
    own.write_text(month())
    with pytest.raises(CallError, match="has changed since it was scored"):
        score(dumps, out, *filters)
    score(dumps, out, *filters, "--replace", own)
    assert_record_is_true(out, 2, 2)
    assert_no_trace(out)


def test_a_damaged_file_of_theirs_is_not_named(tmp_path):
    damaged = tmp_path / "Aksel%20Kvernoy.pgn.gz"
    damaged.write_bytes(gzip.compress(month("Kvernøy, Aksel").encode())[:-30])
    out = score(damaged, tmp_path / "out")
    forget(out, "Kvernøy, Aksel")
    for _ in range(2):
        assert len(json.loads((out / "run.json").read_text())["damaged_files"]) == 1
        assert_no_trace(out, "kvern")
        score(damaged, out, "--overwrite")


def test_texts_whose_players_cannot_be_read_go_if_they_have_the_name(tmp_path):
    (tmp_path / "dumps").mkdir()
    players = {"white": {"user": {"name": "Ann"}}, "black": {"user": {"name": "Bo"}}}
    whole = {"id": "abcdefgh", "moves": "e4 e5", "players": players}
    broken = json.dumps(whole).replace("Ann", NAME)[:-2]
    (tmp_path / "dumps/api.ndjson").write_text(f"{json.dumps(whole)}\n{broken}\n")
    without_players = f'[Event "{NAME} against Bo"]\n\n{BAD_GAME}'
    out = scored_text(tmp_path, without_players + game("Ann", "Bo") + BAD_GAME)
    assert_record_is_true(out, 2, 3)
    forget(out, NAME)
    assert_record_is_true(out, 2, 1)
    assert_no_trace(out)
    assert_record_is_true(score(tmp_path / "dumps", out, "--overwrite"), 2, 1)


def test_an_out_that_loses_every_game_can_still_be_read_and_added_to(tmp_path):
    out = scored_text(tmp_path, game(NAME, "Ann") + game("Bo", NAME, BAD_GAME))
    forget(out, NAME)
    assert_record_is_true(out, 0, 0)
    assert len(games_in(out)) == len(pq.read_table(out / "rejected")) == 0
    score(tmp_path / "dumps", out)
    (tmp_path / "dumps/february.pgn").write_text(month())
    assert_record_is_true(score(tmp_path / "dumps", out), 8, 1)


@pytest.mark.parametrize("typed", ["900001", "Kvernoy,A", "aksel kvernoy"])
def test_a_person_goes_under_every_spelling_that_has_or_joins_their_id(typed, tmp_path):
    games = [
        game("Kvernøy, Aksel", "Ann", WhiteFideId=900001),
        game("Ann", "Kvernoy,A", BlackFideId=900001),
        game("NN", "Ann", WhiteFideId=900001),
        game("Kvernoy, Aksel Bo", "Ann", Variant="Chess960"),
        game("NN", "Kvernoy, Berit", BlackFideId=900002),
    ]
    out = scored_text(tmp_path, "".join(games))
    forget(out, typed)
    assert players_in(out) == ["Kvernoy, Berit", "NN"]
    assert_no_trace(out, "aksel")

    later = [
        game("Квернёй", "Bo", WhiteFideId=900001),
        game("Aksel KVERNØY", "Bo"),
        game("Kvernøy, Aksel", "Cy", WhiteFideId=900003),
    ]
    (tmp_path / "dumps/february.pgn").write_text("".join(later))
    score(tmp_path / "dumps", out)
    assert players_in(out) == ["Cy", "Kvernoy, Berit", "Kvernøy, Aksel", "NN"]


def test_namesakes_are_told_apart_and_a_doubtful_game_is_reported(tmp_path, capsys):
    games = [game("Tansy,T", foe, WhiteFideId=id_) for foe, id_ in [("Ann", 901), ("Bo", 902)]]
    out = scored_text(tmp_path, "".join([*games, game("Tansy,T", "Cy")]))
    with pytest.raises(CallError, match="is the name of 2 players"):
        forget(out, "Tansy,T")
    forget(out, "901")
    assert players_in(out) == ["Bo", "Cy", "Tansy,T"]
    assert "were kept under these names" in capsys.readouterr().err
    # The name is now the other's alone, but it must not cost them their games.
    forget(out, "Tansy,T")
    assert players_in(out) == ["Bo", "Tansy,T"]
    assert "To forget a namesake too" in capsys.readouterr().err


def test_a_name_that_only_fits_is_refused_and_later_leaves_the_filters(tmp_path, capsys):
    (file := tmp_path / "Quill.pgn").write_text(game("Quill,A", "Bo", WhiteFideId=111))
    score(file, out := tmp_path / "out", "--player", "Quill, Ansel")
    with pytest.raises(CallError, match="The games have Quill,A"):
        forget(out, "Quill, Ansel")
    forget(out, "111")
    assert "Ansel" not in (out / "run.json").read_text()
    assert "names were kept in OUT" in capsys.readouterr().err


def test_with_no_ids_only_the_same_name_goes(tmp_path, capsys):
    names = ["Li, Wei", "LI,WEI", "Wei, Li", "Li,W", "Li, Wen"]
    out = scored_text(tmp_path, "".join(game(name, "Ann") for name in names))
    with pytest.raises(CallError, match="is the name of 2 players"):
        forget(out, "Li Wei")
    forget(out, "Li, Wei")
    assert players_in(out) == ["Ann", "Li, Wen", "Li,W", "Wei, Li"]
    assert "same person's: Li,W. " in capsys.readouterr().err


def test_a_wrong_call_and_a_dry_run_change_nothing(tmp_path, capsys):
    out = scored_text(tmp_path, month() + game("NN", "Anonymous"))
    before = {file: file.read_bytes() for file in out.rglob("*.*")}
    for players, message in [
        ([NAME, "Zebra_Finc"], "no game in .* is by Zebra_Finc"),
        (["Anonymous"], "stands for nobody"),
        ([" "], "stands for nobody"),
        ([], "Missing option"),
    ]:
        with pytest.raises(CallError, match=message):
            forget(out, *players)
    with pytest.raises(CallError, match="is not scored output"):
        forget(tmp_path / "dumps", NAME)
    in_process("forget", out, "--player", NAME, "--dry-run")
    assert "would remove 5 games and 1 rejected texts" in capsys.readouterr().out
    assert {file: file.read_bytes() for file in out.rglob("*.*")} == before


def test_a_list_may_name_people_who_have_yet_to_play(tmp_path):
    out = scored_text(tmp_path, month())
    (tmp_path / "closed.txt").write_text(f"https://lichess.org/@/{NAME}\nQuetzal\n")
    in_process("forget", out, "--players-from", tmp_path / "closed.txt")
    (tmp_path / "dumps/february.pgn").write_text(month("Quetzal"))
    assert_record_is_true(score(tmp_path / "dumps", out), 16, 2)


def test_each_listed_name_that_only_fits_gets_its_own_suggestion(tmp_path, capsys):
    out = scored_text(tmp_path, game("Quill,A", "Tansy,T", WhiteFideId=111, BlackFideId=222))
    (listed := tmp_path / "list.txt").write_text("Quill, Ansel\nTansy, Theo\nYarrow, Una\n")
    in_process("forget", out, "--players-from", listed)
    warnings = capsys.readouterr().err
    assert "Quill,A were kept, and may be those of Quill, Ansel" in warnings
    assert "Tansy,T were kept, and may be those of Tansy, Theo" in warnings
    assert "may be those of Yarrow" not in warnings
    assert players_in(out) == ["Quill,A", "Tansy,T"]


def test_what_is_left_in_the_folder_is_reported(tmp_path, capsys):
    out = scored_text(tmp_path, month() + game("Ann", "Bo", Annotator=NAME, Event=f"{NAME}'s cup"))
    in_process("export", out, "--table", "sides", "--out", out)
    forget(out, NAME)
    warnings = capsys.readouterr().err
    assert "Annotator in 1" in warnings and "Event in 1" in warnings
    assert "also holds output of export" in warnings


def stopped_run(folder, monkeypatch):
    """It has a published file, others that are not yet recorded, checkpoints and a download."""

    def stop_at_the_second_file(writer, *arguments, record_parts=ScoredWriter.record_parts):
        if writer.record.progress.parts["games"]:
            raise Stopped
        record_parts(writer, *arguments)

    (folder / "dumps").mkdir()
    (folder / f"dumps/{NAME}.pgn").write_text(month() + month())
    with monkeypatch.context() as patches, pytest.raises(Stopped):
        patches.setattr(ScoredWriter, "record_parts", stop_at_the_second_file)
        score(folder / "dumps", folder / "out")
    (checkpoints,) = (folder / "out/_work").glob("shards-*")
    (checkpoints / "download-0123").write_text(month())
    assert len(list((folder / "out/games").iterdir())) > 1 and list(checkpoints.glob("*.games"))
    return folder / "out"


def test_an_unfinished_run_forgets_and_goes_on_where_it_was(tmp_path, monkeypatch, committed):
    out = stopped_run(tmp_path, monkeypatch)
    forget(out, NAME)
    assert_no_trace(out)
    games, rejected, _ = open_scored(out, allow_unfinished=True)
    assert_record_is_true(out, games.count_rows(), rejected.count_rows())
    score(tmp_path / "dumps", out)
    assert len(committed) == len(set(committed))
    assert_record_is_true(out, 16, 2)
    assert len(games_in(out)["game_id"].unique()) == 16
    assert_no_trace(out)


@pytest.mark.slow
def test_a_stop_before_any_write_or_removal(tmp_path, monkeypatch):
    start = stopped_run(tmp_path, monkeypatch)
    # `every_stop` ends the command with --out, which `forget` takes as an argument.
    monkeypatch.setattr("tests.jobs.shuffled.in_process", lambda *words: forget(words[-1], NAME))
    refusals = 0
    for stops, out in every_stop(monkeypatch, tmp_path, start_from=start):
        is_forgetting = json.loads((out / "run.json").read_text())["progress"]["is_forgetting"]
        if is_forgetting:
            refusals += 1
            with pytest.raises(CallError, match="Finish its forget command"):
                open_scored(out, allow_unfinished=True)
        if stops % 2 or not is_forgetting:  # otherwise `score` finishes it
            forget(out, NAME)
            assert_no_trace(out)
        assert_record_is_true(score(tmp_path / "dumps", out), 16, 2)
        assert_no_trace(out)
    assert refusals > 8


def test_a_stopped_overwrite_does_not_lose_who_was_forgotten(tmp_path, monkeypatch):
    out = scored_text(tmp_path, game(NAME, "Ann") + game("Ann", "Bo"))
    forget(out, NAME)
    command = ("score", tmp_path / "dumps", "--engine", "off", "--overwrite")
    for _, stopped in every_stop(monkeypatch, tmp_path, *command, start_from=out):
        assert json.loads((stopped / "run.json").read_text())["forgotten"]["lists"]
    in_process(*command, "--out", tmp_path / "stopped-3")
    assert players_in(tmp_path / "stopped-3") == ["Ann", "Bo"]


@pytest.mark.parametrize("name", ["1/scored", "1/stopped", "2/scored", "3/scored", "4/scored"])
def test_the_output_of_every_release_forgets_and_can_be_rescored(name, tmp_path):
    out = shutil.copytree(RELEASED.parent / f"version-{name}", tmp_path / "out")
    games, rejected, run = open_scored(out, allow_unfinished=True)
    before = games.to_table().to_pylist()
    texts = rejected.count_rows()
    person = before[-1]["white"]
    others = [row for row in before if person not in (row["white"], row["black"])]
    forget(out, person)
    assert_no_trace(out, f"'{person}'")
    assert open_scored(out, allow_unfinished=True).games.to_table().to_pylist() == others
    assert_record_is_true(out, len(others), texts)

    # Every earlier release refuses a record whose version is above 4.
    stored = json.loads((out / "run.json").read_text())
    assert stored["format_version"] == 5 and "plyscore" in stored
    assert stored["files_format_version"] == max(run["format_version"], 2)
    in_process("score", out, "--out", tmp_path / "new", "--allow-unfinished")
    assert_record_is_true(tmp_path / "new", len(others), texts)
    assert "files.json" in {file.name for file in (out / "_inputs").iterdir()}


def test_a_fide_id_is_found_in_the_tags_of_format_version_3(tmp_path):
    out = shutil.copytree(RELEASED.parent / "version-3/scored", tmp_path / "out")
    ids = open_scored(out).sides()["fide_id"].drop_null().to_pylist()
    forget(out, ids[0])
    assert ids[0] not in open_scored(out).sides()["fide_id"].to_pylist()
    assert_record_is_true(out, 63 - ids.count(ids[0]), 1)


def test_files_that_duckdb_has_rewritten(tmp_path):
    out = scored_text(tmp_path, month())
    for file in list(out.glob("*/*.parquet")):
        with_duckdb(file, "*, 7 AS mine")
    forget(out, NAME)
    assert_no_trace(out)
    assert_record_is_true(out, 8, 1)
    assert games_in(out)["mine"].to_pylist() == [7] * 8


def test_on_s3(tmp_path, bucket):
    (tmp_path / "january.pgn").write_text(month())
    out = score(tmp_path / "january.pgn", f"{bucket}/out")
    forget(out, NAME)
    assert_record_is_true(out, 8, 1)
    assert not (Location.of(out) / "_work").files()
    fsspec.filesystem("s3").get(out, str(tmp_path / "copy"), recursive=True)
    assert (tmp_path / "copy/run.json").exists()
    assert_no_trace(tmp_path / "copy")
