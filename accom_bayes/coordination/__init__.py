"""The framework of *Mark My Words*, with uncertainty."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__, submod_attrs={"result": ["Coordination"], "simulation": ["Forum", "simulate_forum"]}
)
