"""The numbers behind each figure, computed without a plotting library.

A new figure is a function here that returns a `Chart`, an entry in `catalog`, and a name in
`appearance.FIGURES`.
"""
