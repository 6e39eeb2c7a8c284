"""Compute facts about each move, such as material and threats, in compiled code.

The facts are the inputs of trained networks. A change to the meaning or the place of any fact makes
the weights that were trained on it wrong.
"""
