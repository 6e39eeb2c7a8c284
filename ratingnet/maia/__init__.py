"""Maia: networks that predict the move of a Lichess player of a given rating.

They are by McIlroy-Young, Sen, Kleinberg and Anderson (KDD 2020). Their files are not part of
plyscore, and this package only runs them.
"""
