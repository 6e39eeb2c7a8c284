"""Short names for settings and for the content of files, which are the same in every run."""

import hashlib
from collections.abc import Iterator

from plyscore.jobs.storage.locations import Location

# A larger file is known by its size and by blocks that are spread from its start to its end.
LARGEST_READ_WHOLE = 32 << 20
_SAMPLED_BLOCKS = 32
_BLOCK_BYTES = 1 << 16
_BYTES_AT_ONCE = 4 << 20


def digest(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:16]


def _named(size: int, content: "hashlib._Hash") -> str:
    return f"{size}-{content.hexdigest()[:32]}"


def fingerprint_of_bytes(data: bytes) -> str:
    return _named(len(data), hashlib.sha256(data))


def _blocks(size: int) -> Iterator[tuple[int, int]]:
    """Yield the start and the length of each part of a file that is hashed."""
    if size <= LARGEST_READ_WHOLE:
        yield 0, size
        return
    for number in range(_SAMPLED_BLOCKS):
        start = (size - _BLOCK_BYTES) * number // (_SAMPLED_BLOCKS - 1)
        yield start, _BLOCK_BYTES


def fingerprint(location: Location, size: int) -> str:
    """Return the fingerprint of the first `size` bytes of a file."""
    content = hashlib.sha256()
    with location.open(read_ahead=_BLOCK_BYTES) as file:
        for start, length in _blocks(size):
            file.seek(start)
            while length:
                data = file.read(min(length, _BYTES_AT_ONCE))
                if not data:
                    break
                content.update(data)
                length -= len(data)
    return _named(size, content)


def measure(location: Location) -> tuple[int, str]:
    """Read a file whose size is unknown to its end, and return its size and fingerprint."""
    content = hashlib.sha256()
    size = 0
    with location.open() as file:
        while data := file.read(_BYTES_AT_ONCE):
            content.update(data)
            size += len(data)
    return size, _named(size, content)
