"""The command line, the Python API, and all that knows of Ray, storage or HTML."""
