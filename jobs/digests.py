"""Short names for inputs and settings, the same in every run."""

import hashlib


def digest(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:16]
