"""Compiled code that computes facts about each move, such as material and threats."""
