"""The files of the two Maia networks that plyscore runs. This does not import torch."""

RATINGS = (1100, 1900)
