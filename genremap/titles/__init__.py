"""Classify a book's genre from its title alone, after Chen and Wang.

>>> titles.predict(["Poems on Several Occasions"], model="library")  # doctest: +SKIP
"""

import lazy_loader

# __init__.pyi lists the public names, each of which is imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
