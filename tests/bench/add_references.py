"""Add calibrations to the shipped ones: `python -m tests.bench.add_references FOLDER...`.

Each folder is an OUT of `calibrate`. Its latest version is added, in the order given, unless it is
there already. The older references stay, since stored output of an older model needs its own.
"""

import sys
from pathlib import Path

from plyscore.strength.calibration import versions
from plyscore.strength.calibration.versions import MODEL_FILE, calibration_json, read_versions


def add(folders):
    shipped_file = Path(versions.__file__).with_name(MODEL_FILE)
    shipped = read_versions(shipped_file.read_bytes())
    for folder in folders:
        new = read_versions(Path(folder, MODEL_FILE).read_bytes())[-1]
        if all(version.samples.digest != new.samples.digest for version in shipped):
            # The inputs are paths on the machine that fitted it.
            changes = {"version": shipped[-1].version + 1, "inputs": ()}
            shipped.append(new.model_copy(update=changes))
    shipped_file.write_bytes(calibration_json(shipped))


if __name__ == "__main__":
    add(sys.argv[1:])
