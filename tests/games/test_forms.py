"""Text as people save and type it."""

import json
from datetime import UTC, datetime
from pathlib import Path

import pytest

from plyscore.games.formats.entries import pgn_entries
from plyscore.games.parse import read_games

INPUTS = Path(__file__).parent / "inputs"
EXPECTED = json.loads((INPUTS / "expected.json").read_text())
REPORTED = Path(__file__).parent / "reported"
REPORTED_READINGS = json.loads((REPORTED / "expected.json").read_text())
OPENING = ["e2e4", "e7e5", "g1f3", "b8c6"]
WHOLE = '[White "Neighbour"]\n\n1. e4 e5 2. Nf3 Nc6 1-0\n\n'


def only_game(movetext="1. e4 e5 *", **tags):
    """Return the row of one game with these moves and tags."""
    head = "".join(f'[{name} "{value}"]\n' for name, value in tags.items())
    (row,) = read_games(f"{head}\n{movetext}").to_pylist()
    return row


def utc(parts):
    """Return the moment of a tuple such as (2024, 3, 7), or None for None."""
    return datetime(*parts, tzinfo=UTC) if parts else None


@pytest.mark.parametrize("name", EXPECTED)
def test_example_files(name):
    rows = read_games((INPUTS / "files" / name).read_bytes()).to_pylist()
    accepted = [row for row in rows if not row["reason"]]
    assert len(rows) - len(accepted) == EXPECTED[name]["rejected"]
    for row, expected in zip(accepted, EXPECTED[name]["games"], strict=True):
        for column, value in expected.items():
            if column == "move_times" and value:
                # Each side's first move is left out, since sites differ on when the clock starts.
                assert row[column][2:] == pytest.approx(value[2:])
            elif column == "moves":
                assert row[column] == value
            else:
                assert row[column] == pytest.approx(value), column


@pytest.mark.parametrize(
    "movetext",
    [
        "1.e4 e5 2.Nf3 Nc6",
        "e4 e5 Nf3 Nc6",
        "1. e2-e4 e7-e5 2. Ng1-f3 Nb8-c6",
        "e2e4 e7e5 g1f3 b8c6",
        "1. e4! 1… e5?! 2. ♘f3 ♞c6 ½–½",
        "1. e4 $1 {a (comment} e5 (1... c5 (1... e6) 2. Nf3) 2. Nf3 ; rest\nNc6 *",
        "1. e4 {a {nested} comment} e5 {a smile :-{ } 2. Nf3 {} Nc6",
        "1.\u00a0e4\u00a0e5 2. nf3 nc6",
    ],
)
def test_notations(movetext):
    assert only_game(movetext)["moves"] == OPENING


@pytest.mark.parametrize("capture", ["Pxd5", "Pexd5", "Pe4xd5", "Pd5"])
def test_a_pawn_that_is_named_by_its_letter_can_capture(capture):
    assert only_game(f"1. Pe4 Pd5 2. {capture}")["moves"] == ["e2e4", "d7d5", "e4d5"]


def test_where_a_block_ends_does_not_matter_to_moves_after_a_result():
    text = b"1. e4 e5 1-0 2. Nf3 Nc6 1-0\n\n1. d4 d5 0-1\n"
    whole = list(pgn_entries([text]))
    assert len(whole) == 2
    for cut in range(len(text)):
        assert list(pgn_entries([text[:cut], text[cut:]])) == whole


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "windows-1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends(encoding, line_end):
    text = WHOLE.replace("Neighbour", "Müller, José").replace("\n", line_end) * 2
    assert read_games(text.encode(encoding))["white"].to_pylist() == ["Müller, José"] * 2


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_byte_order_mark_names_the_encoding(encoding):
    text = "\N{BYTE ORDER MARK}" + WHOLE.replace("Neighbour", "Réti")
    assert read_games(text.encode(encoding))["white"].to_pylist() == ["Réti"]


def test_files_of_different_encodings_joined_with_cat():
    text = WHOLE.replace("Neighbour", "Réti").strip()
    data = text.encode("utf-8-sig") + text.encode("windows-1252") + text.encode("utf-8-sig")
    assert read_games(data)["white"].to_pylist() == ["Réti"] * 3


@pytest.mark.parametrize(
    ("movetext", "reason", "named"),
    [
        ("1. e4 e5 2. Ke3 Nc6 *", "illegal_move", "2. Ke3"),
        ("1. d4 d5 2. Nf3 Nf6 3. Nd2 e6 *", "ambiguous_move", "3. Nd2"),
        ("1. e4 e5 2. Sf3 Sc6 *", "unknown_move", "2. Sf3"),
        ("1. e4 -- 2. d4 *", "null_move", "--"),
        ("1. e4 {never closed e5 2. Nf3 *", "unclosed_comment", ""),
        ("1. e4 (1. d4 e5 2. Nf3 *", "unclosed_variation", ""),
        ("1-0", "no_moves", ""),
    ],
)
def test_a_bad_game_is_rejected_alone(movetext, reason, named):
    text = f'[White "Bad"]\n\n{movetext}'
    before, bad, after = read_games(f"{WHOLE}{text}\n\n{WHOLE}").to_pylist()
    assert before["moves"] == after["moves"] == OPENING
    assert (bad["reason"], bad["text"].strip(), bad["moves"]) == (reason, text, [])
    assert named in bad["detail"]


@pytest.mark.parametrize("stub", ['[Event "Cut', '[WhiteElo "2800"]'])
def test_a_cut_off_header_lends_nothing_to_the_next_game(stub):
    cut, whole = read_games(f'{stub}\n\n[Event "Next"]\n{WHOLE}').to_pylist()
    assert (cut["reason"], whole["moves"], whole["white_elo"]) == ("no_moves", OPENING, None)


def test_lower_case_b_is_decided_by_the_whole_game():
    start = "1. d4 e6 2. nc3 bb4 3. bd2 bxc3 4. bxc3 nf6 5. "
    assert only_game(start + "c4 *")["moves"][6] == "b2c3"
    assert only_game(start + "b3 *")["moves"][6] == "d2c3"
    assert only_game(start + "nf3 *")["reason"] == "ambiguous_move"


def test_json_under_a_remark():
    records = (INPUTS / "files" / "lichess-api.ndjson").read_text()
    assert read_games(f"# my games\n```json\n{records}```\n").equals(read_games(records))


def test_positions():
    stale = only_game("1. Kd2 *", FEN="4k3/8/8/8/8/8/8/4K3 w KQkq e6 0 1")
    assert stale["start_fen"] == "4k3/8/8/8/8/8/8/4K3 w - - 0 1"
    assert only_game("1. Kd2 *", FEN="8/8/8/8/8/8/8/4K3 w - - 0 1")["reason"] == "bad_position"
    assert only_game(Variant="Atomic")["reason"] == "variant"


@pytest.mark.parametrize(
    ("written", "day"),
    [("2024.03.07", 7), ("2024-3-7", 7), ("07.03.2024", 7), ("3/17/2024", 17), ("7 March 2024", 7)],
)
def test_dates(written, day):
    assert only_game(Date=written)["played_at"] == datetime(2024, 3, day, tzinfo=UTC)


def test_what_is_unknown_or_ambiguous_is_null():
    row = only_game(Date="03/07/2024", WhiteElo="0", BlackElo="?", White="?", TimeControl="?")
    names = "played_at", "white_elo", "black_elo", "white", "time_class", "result", "clocks", "pool"
    for name in names:
        assert row[name] is None, name


def test_game_ids():
    linked = only_game(Site="https://lichess.org/AbCd1234/black")
    assert (linked["game_id"], linked["pool"]) == ("lichess:AbCd1234", "lichess")
    assert only_game(Link="https://www.chess.com/game/live/12")["pool"] == "chesscom"
    by_content = only_game("1. e4", Site="London")["game_id"]
    assert only_game("1.e4 {!}", Site="London")["game_id"] == by_content
    assert only_game("1. d4", Site="London")["game_id"] != by_content


@pytest.mark.parametrize("name", REPORTED_READINGS)
def test_reported_files(name):
    expected = REPORTED_READINGS[name]
    flags = expected["options"][0::2]
    values = expected["options"][1::2]
    options = dict(zip(flags, values, strict=True))
    data = (REPORTED / "files" / name).read_bytes()
    rows = read_games(data, encoding=options.get("--encoding")).to_pylist()
    for row, game in zip(rows, expected["games"], strict=True):
        row["evals"] = row["embedded_evals"]
        if row["played_at"]:
            row["played_at"] = row["played_at"].strftime("%Y-%m-%dT%H:%M:%SZ")
        assert row["reason"] is None
        assert {column: row[column] for column in game} == game


@pytest.mark.parametrize(
    ("written", "evals", "mates"),
    [
        ("28,17 -5,18 0,0", [28, -5, 0], None),
        ("0.28,17 1,18 -2", [28, 100, -200], None),
        ("0,28 -0,35 12,5", [28, -35, 1250], None),
        ("0,05 1,20 2", [5, 120, 200], None),
        ("0,28,17 1,20,18 2,5,18", [28, 120, 250], None),
        ("0,28 0,31 1,15", None, None),
        ("1,15 3,40 12,50", None, None),
        ("0,28 0,31 12,50", None, None),
        ("28 -31 4", [28, -31, 4], None),
        ("0 1 15", [0, 100, 1500], None),
        ("450,20 32764,30 -29997,30", [450, None, None], [None, 3, -2]),
        ("#3 #-2,20 -32767,0", None, [3, -2, 0]),
    ],
)
def test_a_game_decides_the_unit_of_its_evals(written, evals, mates):
    plies = zip(["e4", "e5", "Nf3"], written.split(), strict=True)
    row = only_game(" ".join(f"{move} {{[%eval {value}]}}" for move, value in plies))
    assert (row["embedded_evals"], row["embedded_mates"]) == (evals, mates)


@pytest.mark.parametrize(
    "result",
    ["1/2-0", "0-1/2", "½-0", "0–½", "0.5-0", "1/2 - 0", "1-1", "0-0", "0:0", "+/-", "-/+", "-:+"],
)
@pytest.mark.parametrize("tagged", [True, False])
def test_penalty_results(result, tagged):
    head = f'[Result "{result}"]\n' if tagged else ""
    game, after = read_games(f"{head}\n1. e4 e5 2. Nf3 Nc6 {result}\n\n{WHOLE}").to_pylist()
    assert (game["moves"], game["result"], game["flags"]) == (OPENING, None, ["no_clocks"])
    assert after["result"] == "1-0"


def test_a_penalty_in_the_tag_wins_over_the_closing_token():
    row = only_game("1. e4 e5 1/2-1/2", Result="1/2-0")
    assert (row["result"], row["flags"]) == (None, ["no_clocks", "result_conflict"])


@pytest.mark.parametrize(
    ("ending", "result", "last_move"),
    [
        ("4. 0-0", "*", "e1g1"),
        ("4. 0-0", "0-0", "e1g1"),
        ("4. 0-0 0-0", "*", "e8g8"),
        ("4. 0-0 0-0", "0-0", "e1g1"),
        ("4. 0-0 0-0 0-0", "0-0", "e8g8"),
        ("4. O-O 0-0", "*", "e1g1"),
        ("4. O-O 0-0 *", "*", "e8g8"),
        ("4. O-O 0-0 {[%clk 0:01:00]}", "*", "e8g8"),
        ("4. Ke2 d6 5. 0-0", "0-0", "d7d6"),
        ("0-0", "*", "f8c5"),
    ],
)
def test_closing_zeros_are_castling_or_the_result(ending, result, last_move):
    row = only_game(f"1. e4 e5 2. Nf3 Nf6 3. Bc4 Bc5 {ending}", Result=result)
    assert row["moves"][-1] == last_move


@pytest.mark.parametrize(
    ("tags", "moment"),
    [
        ({"Date": "2023.02.06"}, (2023, 2, 7, 19)),
        ({"Date": "2023.02.05"}, (2023, 2, 5)),
        ({"Date": "2023.02.06", "StudyName": "Mine"}, (2023, 2, 6)),
        ({"Date": "1998.06.14", "Site": "https://lichess.org/AbCd1234"}, (2023, 2, 7, 19)),
        ({"Date": "1998.??.??"}, None),
        ({"Site": "https://lichess.org/study/AbCd1234/EfGh5678"}, None),
        ({}, (2023, 2, 7, 19)),
    ],
)
def test_a_chapters_date_is_not_the_games(tags, moment):
    row = only_game(UTCDate="2023.02.07", UTCTime="19:00:00", **tags)
    assert row["played_at"] == utc(moment)


@pytest.mark.parametrize(
    ("path", "game_id"),
    [
        ("game/12?move=3", "chesscom:live:12"),
        ("de/game/daily/12", "chesscom:daily:12"),
        ("analysis/game/computer/12", "chesscom:computer:12"),
        ("games/view/12", None),
    ],
)
def test_chesscom_links(path, game_id):
    row = only_game(Link=f"https://www.chess.com/{path}")
    if game_id:
        assert (row["pool"], row["game_id"]) == ("chesscom", game_id)
    else:
        assert row["pool"] is None
    assert ("bot" in row["flags"]) == ("computer" in path)


@pytest.mark.parametrize(
    ("tags", "flags"),
    [
        ({"Event": "vs. Computer"}, ["bot"]),
        ({"Event": "Tal vs Botvinnik"}, []),
        ({"BlackElo": "1500?"}, ["provisional"]),
        ({"BlackElo": "?"}, []),
    ],
)
def test_flags_from_tags(tags, flags):
    assert only_game(**tags)["flags"] == ["no_clocks", *flags]


@pytest.mark.parametrize("variant", ["wild/2", "wild/3", "wild/4", "wild/8", "wild/8a"])
def test_fics_wild_is_never_chess960(variant):
    row = only_game(Variant=variant, FEN="bnqbnrkr/pppppppp/8/8/8/8/PPPPPPPP/BNQBNRKR w KQkq - 0 1")
    castling_rights = row["start_fen"].split()[2]
    assert castling_rights == "-"
    assert row["flags"] == ["no_clocks", "from_position"]
    assert only_game(Variant=variant)["reason"] == "bad_position"
