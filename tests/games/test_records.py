"""Games in CSV, Parquet, JSON and tar files."""

import csv
import gzip
import io
import json
import tarfile
import zipfile
import zlib
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from plyscore.games.faults import MAX_GAME_BYTES
from plyscore.games.formats.files import can_split, read_entries
from plyscore.games.parse import parse_games, read_games
from tests.games.test_containers import PGN, entries_of, until_damage, with_peak_memory
from tests.games.test_forms import OPENING, REPORTED

MOVES = "e4 e5 Nf3 Nc6"


def outcomes(data):
    """Return White's name for each game that is read, and the reason for each that is not."""
    games = parse_games(data) if isinstance(data, list) else read_games(data)
    return [row["reason"] or row["white"] for row in games.select(["reason", "white"]).to_pylist()]


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def csv_of_one_row(cells):
    return as_csv([cells.keys(), cells.values()])


def as_parquet(columns):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file)
    return file.getvalue()


def whole_pgn(white):
    return f'[Event "Open, A"]\n[White "{white}"]\n\n1. e4 e5 2. Nf3 Nc6 1-0'


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("title", ["", "Club games, 2024\r\n\r\n"])
def test_csv_dialects(delimiter, encoding, title):
    rows = [["White Name", "white_rating", "Moves"], ["Réti, R", "1500", MOVES], ["", "", ""]]
    data = (title + as_csv(rows, delimiter=delimiter)).encode(encoding)
    for packed in (data, gzip.compress(data)):
        (row,) = read_games(packed).to_pylist()
        assert (row["white"], row["white_elo"], row["moves"]) == ("Réti, R", 1500, OPENING)
        assert not can_split(io.BytesIO(packed))


def test_kaggles_table_in_csv_and_parquet():
    text = (REPORTED / "files" / "games.csv").read_text().replace("1.50421E+12", "1504210000000.0")
    header, *rows = csv.reader(text.splitlines())
    columns = {name: [row[index] for row in rows] for index, name in enumerate(header)}
    games = read_games(text)
    assert read_games(as_parquet(columns)) == games
    first, second = games.to_pylist()
    assert (first["game_id"], first["time_control"]) == ("lichess:Pq7rLm2x", "900+2")
    assert first["played_at"] == datetime(2017, 8, 31, 20, 6, 40, tzinfo=UTC)
    assert (second["played_at"], second["flags"]) == (None, ["no_clocks", "unrated"])


@pytest.mark.parametrize("header", [["white", "fen", "pgn"], ["white", "fen", "Partie"], []])
def test_a_cell_with_pgn_keeps_its_own_tags_and_position(header):
    final = "4k3/8/8/8/8/8/8/4K3 w - - 0 1"
    rows = [["x", final, whole_pgn("a")], ["x", final, whole_pgn("b") + "\n\n" + whole_pgn("c")]]
    assert outcomes(as_csv([header, *rows])) == ["a", "b", "c"]


@pytest.mark.parametrize("cell", [lambda _: MOVES, whole_pgn])
@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        ("b,1", "bad_record"),
        (f"b,1,{MOVES},extra", "bad_record"),
        (f'b,1,"{MOVES}', "bad_record"),
        ('b,1,"' + whole_pgn("b").replace('"', '""'), "bad_record"),
        ("b,1,", "no_moves"),
        pytest.param("b,1," + "x " * MAX_GAME_BYTES, "too_large", id="huge"),
    ],
)
def test_a_bad_row_is_rejected_alone(cell, bad, reason):
    before = as_csv([["a", 1, cell("a")]])
    after = as_csv([["c", 1, cell("c")], ["d", 1, cell("d")]])
    assert outcomes(f"white,round,pgn\n{before}{bad}\n{after}") == ["a", reason, "c", "d"]


def test_a_cut_off_compressed_csv():
    packer = zlib.compressobj(wbits=31)
    text = f"white,moves\na,{MOVES}\nb,e4 e5"
    packed = packer.compress(text.encode()) + packer.flush(zlib.Z_SYNC_FLUSH)
    assert outcomes(until_damage(packed)) == ["a", "cut_off"]


@pytest.mark.parametrize(
    "columns",
    [
        {"PuzzleId": ["a"], "Moves": ["e2e4 e7e5"]},
        {"source": ["a.pgn"], "source_index": [0], "moves": ["e2e4 e7e5"]},
        {"player": ["a"], "moves": [31]},
    ],
)
def test_other_tables_hold_no_games(columns):
    assert entries_of(as_parquet(columns)) == []
    header = list(columns)
    row = [values[0] for values in columns.values()]
    assert entries_of(as_csv([header, row]).encode()) == []


@pytest.mark.parametrize("title", ["Moves", "PGN", "Games, moves, results"])
def test_a_title_above_pgn_is_no_header(title):
    for game in (whole_pgn("a"), "1. e4 e5\n2. Nf3\nNc6 *"):
        assert read_games(f"{title}\n{game}")["moves"].to_pylist() == [OPENING]


def tarred(members, layout=tarfile.PAX_FORMAT):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w", format=layout) as archive:
        for name, data in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return file.getvalue()


@pytest.mark.parametrize("layout", [tarfile.PAX_FORMAT, tarfile.GNU_FORMAT])
def test_tar(layout):
    members = {"README.md": PGN, "long" * 40 + ".pgn": PGN, "b.pgn.gz": gzip.compress(PGN)}
    data = tarred(members, layout)
    assert entries_of(data) == entries_of(gzip.compress(data)) == 2 * entries_of(PGN)
    assert entries_of(data + data) == 4 * entries_of(PGN)
    assert not can_split(io.BytesIO(data))


def test_a_damaged_tar():
    data = tarred({"a.pgn": whole_pgn("a").encode(), "b.pgn": whole_pgn("b").encode()})
    # Each member has one block for its header and one for its content.
    second_header = 2 * tarfile.BLOCKSIZE
    second_content = 3 * tarfile.BLOCKSIZE
    end_mark = 4 * tarfile.BLOCKSIZE
    assert outcomes(until_damage(data[:second_header])) == ["a"]
    assert outcomes(until_damage(data[: second_header + 76])) == ["a"]
    assert outcomes(until_damage(data[: second_content + 44])) == ["a", "cut_off"]
    assert outcomes(until_damage(data[:end_mark])) == ["a", "b"]
    corrupt = data[:second_header] + b"?" * tarfile.BLOCKSIZE + data[second_content:]
    assert outcomes(until_damage(corrupt)) == ["a"]
    assert outcomes(until_damage(gzip.compress(data)[:-4])) == ["a", "b"]


def lichess_record(number, **fields):
    players = {"white": {"user": {"id": "w", "name": str(number)}}, "black": {"rating": 1500}}
    record = {"id": f"{number:08}", "players": players, "moves": MOVES, "clocks": [100, 100]}
    return json.dumps(record | fields)


def chesscom_record(number):
    return json.dumps({"url": "x", "pgn": whole_pgn(number).replace("e5", "e5 {[%clk 0:03:00]}")})


WRAPPERS = {
    "lines": lambda records: "\n".join(records),
    "list": lambda records: f"[{','.join(records)}]",
    "any key": lambda records: f'{{"count": 3, "partien": [{",".join(records)}], "next": null}}',
    "deep": lambda records: (
        f'{{"id": "t", "players": ["a"], "rounds": [{{"n": {{"all": [{",".join(records)}]}}}}]}}'
    ),
    "by id": lambda records: "{" + ",".join(f'"{n}": {r}' for n, r in enumerate(records)) + "}",
}
BREAKS = {
    "bare word": lambda record: record.replace(": ", ": oops", 1),
    "lost quote": lambda record: record.replace('",', ",", 1),
    "cut short": lambda record: record[:-24],
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("record", [lichess_record, chesscom_record])
@pytest.mark.parametrize("broken", BREAKS)
@pytest.mark.parametrize("bad", [(), (0,), (100, 101), (298,)])
def test_json_loses_only_its_bad_records(wrapper, record, broken, bad):
    records = [BREAKS[broken](record(n)) if n in bad else record(n) for n in range(300)]
    expected = ["bad_record" if n in bad else str(n) for n in range(300)]
    assert outcomes(WRAPPERS[wrapper](records)) == expected


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_a_bad_last_record_is_no_damage(wrapper):
    records = [lichess_record(0), BREAKS["bare word"](lichess_record(1))]
    assert outcomes(WRAPPERS[wrapper](records)) == ["0", "bad_record"]


@pytest.mark.parametrize("wrapper", ["list", "any key", "deep", "by id"])
@pytest.mark.parametrize("record", [lichess_record, chesscom_record])
def test_json_that_is_cut_anywhere_is_damaged(wrapper, record):
    text = WRAPPERS[wrapper]([record(0), record(1)])
    first_end = text.index(record(0)) + len(record(0))
    second_end = text.index(record(1)) + len(record(1))
    for cut in range(first_end, len(text)):
        whole = [entry for entry in until_damage(text[:cut].encode()) if not entry.fault]
        assert len(whole) == (1 if cut < second_end else 2)


def test_values_that_are_no_games_in_a_list_of_games():
    text = WRAPPERS["any key"](['{"error": 429}', lichess_record(1), "null"])
    assert outcomes(text) == ["bad_record", "1", "bad_record"]


def test_a_huge_json_record_is_rejected_alone():
    records = [
        lichess_record(0),
        lichess_record(1, moves="e4 " * MAX_GAME_BYTES),
        lichess_record(2),
    ]
    assert outcomes(WRAPPERS["deep"](records)) == ["0", "too_large", "2"]


def json_with_notes(note, count):
    return WRAPPERS["deep"]([lichess_record(1, note=note)] * count).encode()


def csv_with_notes(note, count):
    return ("moves,note\n" + f"{MOVES},{note}\n" * count).encode()


def tar_with_notes(note, count):
    game = f"1. e4 {{{note}}} *".encode()
    return tarred({f"{number}.pgn": game for number in range(count)})


def count_whole_entries(data):
    return sum(1 for entry in read_entries(io.BytesIO(data)) if not entry.fault)


@pytest.mark.parametrize("make_file", [json_with_notes, csv_with_notes, tar_with_notes])
def test_memory_does_not_grow_with_the_file(make_file):
    count = 1000
    data = make_file("words " * 10_000, count)
    entries_of(PGN)  # This compiles the kernels, which takes memory of its own.
    found, peak = with_peak_memory(lambda: count_whole_entries(data))
    assert found == count
    assert peak < len(data) / 2


@pytest.mark.parametrize(
    ("status", "termination"), [("cheat", "Rules infraction"), ("noStart", "Abandoned")]
)
def test_lichess_statuses(status, termination):
    (row,) = read_games(lichess_record(1, status=status, winner="black")).to_pylist()
    assert (dict(row["tags"])["Termination"], row["result"]) == (termination, "0-1")


def test_lichess_provisional_ratings():
    provisional = lichess_record(1).replace("1500", '1500, "provisional": true')
    games = read_games(f"{provisional}\n{lichess_record(2)}")
    assert games["flags"].to_pylist() == [["provisional"], []]


def test_json_numbers_written_as_text():
    fields = {"clocks": ["18000"] * 4, "clock": {"initial": "180", "increment": 2.0}}
    (row,) = read_games(lichess_record(1, createdAt="1709985600000", **fields)).to_pylist()
    assert (row["time_control"], row["clocks"]) == ("180+2", [180] * 4)
    assert row["played_at"] == datetime(2024, 3, 9, 12, tzinfo=UTC)


def test_csv_in_a_markdown_fence():
    assert outcomes(f"```csv\nwhite,moves\na,{MOVES}\n```\n") == ["a"]


@pytest.mark.parametrize(
    "created",
    [
        1713634268412,
        1713634268.412,
        "2024-04-20 17:31:08.412000+00:00",
        "2024-04-20T17:31:08.412Z",
        "2024-04-20T19:31:08+0200",
        "2024-04-20 17:31:08",
        "2024/04/20 17:31:08 UTC",
        "Sat, 20 Apr 2024 17:31:08 GMT",
        "datetime.datetime(2024, 4, 20, 17, 31, 8, 412000, tzinfo=datetime.timezone.utc)",
        {"$date": "2024-04-20T17:31:08.412Z"},
    ],
)
def test_the_ways_in_which_a_records_date_is_saved(created):
    (row,) = read_games(lichess_record(1, createdAt=created)).to_pylist()
    assert row["played_at"] == datetime(2024, 4, 20, 17, 31, 8, tzinfo=UTC)


@pytest.mark.parametrize("created", ["04/05/2024, 17:31:08", "", "2024-13-45", None, [1]])
def test_an_unclear_date_costs_only_the_date(created):
    (row,) = read_games(lichess_record(1, createdAt=created)).to_pylist()
    assert (row["moves"], row["played_at"]) == (OPENING, None)


@pytest.mark.parametrize("gap", [None, float("nan")])
def test_records_that_went_through_a_data_frame(gap):
    absent = ["clocks", "clock", "analysis", "winner", "daysPerTurn", "initialFen", "tournament"]
    record = lichess_record(1, status="draw", **dict.fromkeys(absent, gap))
    (row,) = read_games(record).to_pylist()
    assert (row["moves"], row["result"]) == (OPENING, "1/2-1/2")


def test_a_record_of_an_imported_game():
    fields = {"source": "import", "speed": "correspondence", "import": {"date": "2000.06.17"}}
    (row,) = read_games(lichess_record(1, createdAt=1713634268412, **fields)).to_pylist()
    assert (row["pool"], row["time_class"], row["played_at"].year) == (None, None, 2000)


def test_chesscoms_own_time_class_is_believed():
    record = {"pgn": whole_pgn("a"), "time_control": "600", "time_class": "blitz"}
    assert read_games(json.dumps(record))["time_class"].to_pylist() == ["blitz"]
    assert read_games(csv_of_one_row(record))["time_class"].to_pylist() == ["blitz"]


def test_a_table_of_flattened_lichess_records():
    cells = {
        "id": "AbCd1234",
        "speed": "blitz",
        "perf": "blitz",
        "createdAt": "2024-04-20 17:31:08.412000+00:00",
        "status": "stalemate",
        "winner": "",
        "moves": MOVES,
        "players.white.user.name": "mossyrook",
        "players.white.rating": "1620.0",
        "clock.initial": "180",
        "clock.increment": "2",
    }
    (row,) = read_games(csv_of_one_row(cells)).to_pylist()
    assert (row["game_id"], row["time_control"]) == ("lichess:AbCd1234", "180+2")
    assert (row["white"], row["white_elo"], row["result"]) == ("mossyrook", 1620, "1/2-1/2")
    assert row["played_at"] == datetime(2024, 4, 20, 17, 31, 8, tzinfo=UTC)


def test_a_copy_of_kaggles_table_that_numbers_its_games():
    cells = {
        "game_id": "1",
        "victory_status": "Out of Time",
        "time_increment": "15+2",
        "winner": "White",
        "moves": MOVES,
    }
    (row,) = read_games(csv_of_one_row(cells)).to_pylist()
    assert (row["time_class"], row["result"], row["pool"]) == ("rapid", "1-0", None)
    assert dict(row["tags"])["Termination"] == "Time forfeit"


def test_gaps_inside_a_record_make_no_bot_and_no_fault():
    players = {
        "white": {"user": {"name": "bob"}, "aiLevel": None},
        "black": {"user": None, "aiLevel": None},
    }
    analysis = [{"eval": 18, "mate": None}, {"eval": None, "mate": 3}]
    (game,) = read_games(lichess_record(1, players=players, analysis=analysis)).to_pylist()
    assert (game["white"], game["black"], game["reason"]) == ("bob", None, None)
    assert "bot" not in game["flags"]
    assert game["embedded_evals"][0] == 18 and game["embedded_mates"][1] == 3


@pytest.mark.parametrize(
    ("column", "written", "results"),
    [
        ("result", ["white", "black", "draw"], ["1-0", "0-1", "1/2-1/2"]),
        ("winner", ["ann", "bo", "draw"], ["1-0", "0-1", "1/2-1/2"]),
        ("result", ["1", "0", "0.5"], [None] * 3),
        ("result", ["win", "loss", "draw"], [None] * 3),
    ],
)
def test_a_table_never_gives_only_its_draws(column, written, results):
    rows = [["ann", "bo", each, MOVES] for each in written]
    games = read_games(as_csv([["white", "black", column, "moves"], *rows]))
    assert games["result"].to_pylist() == results


def test_parquet_inside_an_archive():
    parquet = as_parquet({"white": ["Ann"], "moves": [MOVES]})
    assert outcomes(gzip.compress(parquet)) == ["Ann"]
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("a.parquet", parquet)
        archive.writestr("b.pgn", whole_pgn("Bo"))
    assert outcomes(file.getvalue()) == ["Ann", "Bo"]


def test_parquet_with_nested_players_and_a_hash():
    white = {"user": {"name": "Ann"}, "rating": 1500, "ratingDiff": 120}
    columns = {"players": [{"white": white}], "moves": [MOVES], "hash": [b"\xff\xfe"]}
    (game,) = read_games(as_parquet(columns)).to_pylist()
    assert (game["white"], game["white_elo"]) == ("Ann", 1500)
    assert dict(game["tags"])["WhiteRatingDiff"] == "120"
