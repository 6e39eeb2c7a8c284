"""Fitting, storing and applying the scales that turn move quality into a rating."""
