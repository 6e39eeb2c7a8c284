"""The files of the two Maia networks that plyscore runs. This does not import torch."""

import gzip
import hashlib
import io
import zlib

# Each is the SHA-256 of a file's unpacked content, since the packing may differ between copies.
_CHECKSUMS = {
    1100: "1a36a309ccd5a65bf8aea0018c33eb74c3e0f7ccf2fa668232a1ae4b173b20c5",
    1900: "e8fe5a7f35594d4190c440a2716fda57ba9d071b26175d509476be7a4fda052a",
}
_MOST_UNPACKED_BYTES = 2 << 20
RATINGS = tuple(_CHECKSUMS)

MaiaFiles = tuple[bytes, ...]  # the contents of the file for each of RATINGS


def file_name(rating: int) -> str:
    return f"maia-{rating}.pb.gz"


def is_genuine(rating: int, file: bytes) -> bool:
    """Return whether a file is the authors' network for a rating. With any other, ratings shift."""
    try:
        content = gzip.open(io.BytesIO(file)).read(_MOST_UNPACKED_BYTES)  # noqa: SIM115
    except (OSError, EOFError, zlib.error):
        return False
    return hashlib.sha256(content).hexdigest() == _CHECKSUMS[rating]
