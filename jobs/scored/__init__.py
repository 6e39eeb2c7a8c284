"""The format of the output of `plyscore score`, with its writer and its reader."""
