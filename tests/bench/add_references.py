"""Add calibrations to the shipped ones: `python -m tests.bench.add_references FOLDER...`.

Each folder is an OUT of `calibrate`. Its latest version is added, in the order given, unless it is
there already. The older references stay, since stored output of an older model needs its own.
"""

import sys
from pathlib import Path

from plyscore.strength.calibration import versions
from plyscore.strength.calibration.versions import MODEL_FILE, calibration_json, read_versions


def _place_for(new, shipped):
    """Of two references that suit equally, a sweep takes the later.

    So one that is only needed for its model's ratings goes before another model's larger sample.
    """
    for place, version in enumerate(shipped):
        is_rival = version.reference and (version.pool, version.engine) == (new.pool, new.engine)
        is_of_another_model = is_rival and version.reference.model != new.reference.model
        if is_of_another_model and version.samples.sides > new.samples.sides:
            return place
    return len(shipped)


def add(folders):
    shipped_file = Path(versions.__file__).with_name(MODEL_FILE)
    shipped = read_versions(shipped_file.read_bytes())
    for folder in folders:
        new = read_versions(Path(folder, MODEL_FILE).read_bytes())[-1]
        if all(version.samples.digest != new.samples.digest for version in shipped):
            # The inputs are paths on the machine that fitted it.
            changes = {"version": max(each.version for each in shipped) + 1, "inputs": ()}
            place = len(shipped) if new.scale else _place_for(new, shipped)
            shipped.insert(place, new.model_copy(update=changes))
    shipped_file.write_bytes(calibration_json(shipped))


if __name__ == "__main__":
    add(sys.argv[1:])
