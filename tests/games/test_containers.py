"""Compression, damage, limits and reading in parts."""

import bz2
import gzip
import io
import itertools
import lzma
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

PGN = rated_pgn(300).encode()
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
    assert can_split(io.BytesIO(data))
    parts = (ByteRange(index, step, len(data)) for index in range(-(-len(data) // step)))
    return [entries_of(data, part) for part in parts]


def until_damage(data):
    entries = []
    with pytest.raises(DamagedFileError):
        entries.extend(read_entries(io.BytesIO(data)))
    return entries


@pytest.mark.parametrize("name", PACKERS)
def test_containers(name):
    assert entries_of(PACKERS[name](PGN)) == entries_of(PGN)


@pytest.mark.parametrize("name", PACKERS)
def test_a_cut_off_archive_gives_the_games_before_the_cut(name):
    packed = PACKERS[name](PGN * 3 if name == "bz2" else PGN)
    *whole, last = until_damage(packed[: len(packed) * 9 // 10])
    assert len(whole) > 100
    assert whole == entries_of(PGN * 3)[: len(whole)]
    assert last.fault.reason == "cut_off"


def test_a_corrupt_later_frame_is_damage():
    packed = bytearray(as_lichess_frames(PGN, 10_000))
    at = packed.index(b"\x28\xb5\x2f\xfd", len(packed) // 2)
    packed[at : at + 4] = b"????"
    assert 100 < len(until_damage(bytes(packed))) < 200


@pytest.mark.parametrize("seed", range(12))
def test_any_split_gives_the_same_games(seed):
    rng = random.Random(seed)
    data = b"\n\n".join([*(file.read_bytes() for file in rng.sample(FILES, 15)), PGN[:30_000]])
    data = b"".join([PGN[:9_000].rpartition(b"[Event")[0], data])
    for packed in (data, as_lichess_frames(data, rng.randint(200, 5000))):
        parts = in_parts(packed, rng.randint(100, 3000))
        assert sum(map(bool, parts)) > 3
        assert list(itertools.chain(*parts)) == entries_of(data)


def test_parquet_in_parts():
    file = io.BytesIO()
    names = [f"player {number}" for number in range(500)]
    pq.write_table(pa.table({"White": names, "movetext": ["1. e4 e5 *"] * 500}), file, 50)
    parts = in_parts(file.getvalue(), 1000)
    assert sum(map(bool, parts)) > 3
    assert parse_games(list(itertools.chain(*parts)))["white"].to_pylist() == names


def test_the_limit_on_plies():
    longest = "Nf3 Nf6 Ng1 Ng8 " * (MAX_PLIES // 4)
    games = read_games(f'[White "a"]\n\n{longest} *\n\n[White "b"]\n\n{longest} e4 *\n\n1. e4 *')
    assert games["plies"].to_pylist() == [MAX_PLIES, 0, 1]
    assert games["reason"][1].as_py() == "too_long"


@pytest.mark.parametrize("filling", [b"words\n", b"x", b"( "])
def test_a_huge_game_costs_itself_and_bounded_memory(filling):
    huge = (
        b'[White "Huge"]\n\n1. e4 {'
        + filling * (8 * MAX_GAME_BYTES // len(filling))
        + b"} e5 *\n\n"
    )
    packed = zstd.compress(PGN + huge + PGN)
    tracemalloc.start()
    entries = entries_of(packed)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert entries[:300] == entries[301:] == entries_of(PGN)
    assert entries[300].fault.reason == "too_large"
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
    huge = layout % (filling * ((mebibytes << 20) // len(filling)))
    entries = entries_of(PGN + huge + b"\n\n" + PGN)
    assert entries[:300] == entries[301:] == entries_of(PGN)
    assert entries[300].fault.reason == "too_large"
