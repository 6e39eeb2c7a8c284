"""Compression, damage, limits and reading in parts."""

import bz2
import gzip
import io
import itertools
import lzma
import math
import random
import tracemalloc
import zipfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from plyscore.games.faults import MAX_GAME_BYTES, MAX_PLIES, DamagedFileError
from plyscore.games.formats.containers import zstd
from plyscore.games.formats.files import can_split, read_entries
from plyscore.games.formats.ranges import ByteRange
from plyscore.games.parse import parse_games, read_games
from tests.support import as_lichess_frames, rated_pgn

GAMES = 300
PGN = rated_pgn(GAMES).encode()
ZSTD_FRAME_START = b"\x28\xb5\x2f\xfd"
FILES = sorted((Path(__file__).parent / "inputs" / "files").glob("*.pgn"))


def zipped(data):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("README.txt", "For example: 1. e4 e5 2. Nf3 1-0")
        archive.writestr("week/GAMES.PGN", data)
    return file.getvalue()


def long_window(data):
    compressor = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 30})
    return compressor.compress(data) + compressor.flush()


PACKERS = {
    "zst": zstd.compress,
    "frames": lambda data: as_lichess_frames(data, 10_000),
    "long window": long_window,
    "gz": gzip.compress,
    "joined gz": lambda data: gzip.compress(data[:5000]) + gzip.compress(data[5000:]),
    "bz2": lambda data: bz2.compress(data, 1),
    "xz": lzma.compress,
    "zip": zipped,
}


def entries_of(data, part=None):
    return list(read_entries(io.BytesIO(data), part))


def in_parts(data, step):
    """Return the entries of each byte range, when the data is cut every `step` bytes."""
    assert can_split(io.BytesIO(data))
    count = math.ceil(len(data) / step)
    parts = [ByteRange(index, step, len(data)) for index in range(count)]
    return [entries_of(data, part) for part in parts]


def count_with_games(parts):
    return sum(1 for entries in parts if entries)


def until_damage(data):
    """Return the entries that come before the damage, which the data must have."""
    entries = []
    with pytest.raises(DamagedFileError):
        entries.extend(read_entries(io.BytesIO(data)))
    return entries


@pytest.mark.parametrize("name", PACKERS)
def test_containers(name):
    assert entries_of(PACKERS[name](PGN)) == entries_of(PGN)


@pytest.mark.parametrize("name", PACKERS)
def test_a_cut_off_archive_gives_the_games_before_the_cut(name):
    # bzip2 gives nothing of a block that is cut, so it needs enough text for several blocks.
    packed = PACKERS[name](PGN * 3 if name == "bz2" else PGN)
    *whole, last = until_damage(packed[: len(packed) * 9 // 10])
    assert len(whole) > 100
    assert whole == entries_of(PGN * 3)[: len(whole)]
    assert last.fault.reason == "cut_off"


def test_a_corrupt_later_frame_is_damage():
    packed = bytearray(as_lichess_frames(PGN, 10_000))
    at = packed.index(ZSTD_FRAME_START, len(packed) // 2)
    packed[at : at + 4] = b"????"
    assert 100 < len(until_damage(bytes(packed))) < 200


@pytest.mark.parametrize("seed", range(12))
def test_any_split_gives_the_same_games(seed):
    rng = random.Random(seed)
    whole_games = PGN[: PGN.rindex(b"[Event", 0, 9_000)]
    odd_files = [file.read_bytes() for file in rng.sample(FILES, 15)]
    ending_inside_a_game = PGN[:30_000]
    data = whole_games + b"\n\n".join([*odd_files, ending_inside_a_game])
    for packed in (data, as_lichess_frames(data, rng.randint(200, 5000))):
        parts = in_parts(packed, rng.randint(100, 3000))
        assert count_with_games(parts) > 3
        assert list(itertools.chain(*parts)) == entries_of(data)


def test_parquet_in_parts():
    file = io.BytesIO()
    names = [f"player {number}" for number in range(500)]
    table = pa.table({"White": names, "movetext": ["1. e4 e5 *"] * 500})
    pq.write_table(table, file, row_group_size=50)
    parts = in_parts(file.getvalue(), 1000)
    assert count_with_games(parts) > 3
    assert parse_games(list(itertools.chain(*parts)))["white"].to_pylist() == names


def test_the_limit_on_plies():
    longest = "Nf3 Nf6 Ng1 Ng8 " * (MAX_PLIES // 4)
    games = read_games(f'[White "a"]\n\n{longest} *\n\n[White "b"]\n\n{longest} e4 *\n\n1. e4 *')
    assert games["plies"].to_pylist() == [MAX_PLIES, 0, 1]
    assert games["reason"][1].as_py() == "too_long"


def repeated(filling, size):
    return filling * (size // len(filling))


def assert_only_the_middle_game_is_too_large(entries):
    """Check the entries of a huge game that stands between two copies of PGN."""
    assert entries[:GAMES] == entries_of(PGN)
    assert entries[GAMES].fault.reason == "too_large"
    assert entries[GAMES + 1 :] == entries_of(PGN)


def with_peak_memory(function):
    """Return what a function returns, and the most bytes that it held at once."""
    tracemalloc.start()
    try:
        result = function()
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    return result, peak


@pytest.mark.parametrize("filling", [b"words\n", b"x", b"( "])
def test_a_huge_game_costs_itself_and_bounded_memory(filling):
    comment = repeated(filling, size=8 * MAX_GAME_BYTES)
    huge = b'[White "Huge"]\n\n1. e4 {%b} e5 *\n\n' % comment
    packed = zstd.compress(PGN + huge + PGN)
    entries_of(huge[: 2 * MAX_GAME_BYTES])  # Compiling would be very slow while memory is traced.
    entries, peak = with_peak_memory(lambda: entries_of(packed))
    assert_only_the_middle_game_is_too_large(entries)
    assert peak < 12 * MAX_GAME_BYTES


@pytest.mark.parametrize(
    "data", [b"", b"Notes on my games.\n", b"\x89PNG\r\n\x1a\n\0\0", b'{"a": 1}']
)
def test_other_files_hold_no_games(data):
    assert entries_of(data) == []


@pytest.mark.parametrize(
    ("layout", "filling"),
    [
        (b'[Event "%b"]\n[White "Huge"]\n\n1. e4 e5 *', b"x"),
        (b'[Event "A"]\n[Note "%b"]\n[White "Huge"]\n\n1. e4 e5 *', b"1. e4 e5 1-0 { "),
        (b'[Event "A"]\n%b[White "Huge"]\n\n1. e4 e5 *', b'[Note "words"]\n'),
        (b'[Event "A"]\n%b', b'[Note "words"]\n'),
        (b'[Event "A"]\n{%b}\n[White "Huge"]\n\n1. e4 e5 *', b"words "),
        (b'[Event "A"]\n\n1. e4 (%b) e5 2. Nf3 Nc6 *', b"1. d4 d5 1-0\n"),
        (b'[Event "A"]\n\n1. e4 ;%b\ne5 2. Nf3 Nc6 *', b"1. d4 d5 1-0 { "),
        (b"1. e4 e5 {%b} 2. Nf3 Nc6 *", b"words "),
    ],
)
@pytest.mark.parametrize("mebibytes", [12, 20])
def test_a_large_game_is_one_row_wherever_its_bulk_is(layout, filling, mebibytes):
    huge = layout % repeated(filling, size=mebibytes << 20)
    assert_only_the_middle_game_is_too_large(entries_of(PGN + huge + b"\n\n" + PGN))
