"""Engine analysis, move quality, strength estimates, player histories and fair-play tests."""
