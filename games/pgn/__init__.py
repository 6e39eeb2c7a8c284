"""Read PGN text in compiled code.

`boundaries` cuts text into games, `tags` reads their tags and `moves` reads their moves. Text is an
array of UTF-8 bytes, and `at` is an offset in it. A span runs from `start` up to `stop`, which it
does not include.
"""
