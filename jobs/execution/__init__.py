"""Running a list of stages in this process, on a private Ray or on a cluster."""
