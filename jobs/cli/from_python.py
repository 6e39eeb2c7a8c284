"""The `plyscore` program as the Python functions start it.

Its arguments come on stdin as a list in JSON. On a command line their length would be limited, and
the machine's other users could read the secrets in their URLs.
"""

import json
import sys

from plyscore.jobs.cli.main import main

if __name__ == "__main__":
    sys.argv = ["plyscore", *json.load(sys.stdin)]
    main()
