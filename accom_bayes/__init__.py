"""Who accommodates whom in conversation, and how sure you may be."""

import lazy_loader

from accom_bayes import coordination, replay

# Those names are the functions'. Python binds a subpackage to its name only on the first import.
del coordination, replay

__version__ = "0.3.0"

# The public names are in the stub, and load on first use: no heavy library comes with the package.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
