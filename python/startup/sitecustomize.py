"""Python imports this in every process under Warpglass. It adjusts frameworks as they load."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType

ADJUSTED = ("torch", "triton.testing", "jax._src.hardware_utils", "cupy")


class Finder:
    """Finds nothing itself, but has `warpglass_frameworks` see each of those modules."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in ADJUSTED:
            return None
        import warpglass_frameworks

        for finder in sys.meta_path:
            spec = None if finder is self else finder.find_spec(name, path, target)
            if spec is not None:
                warpglass_frameworks.adjust_when_loaded(spec)
                return spec
        return None


def run_hidden_customisation() -> None:
    """The one that Python would have imported in place of this."""
    from importlib.machinery import PathFinder

    own = os.path.dirname(__file__)
    spec = PathFinder.find_spec(__name__, [folder for folder in sys.path if folder != own])
    if spec is not None and spec.loader is not None:
        from importlib.util import module_from_spec

        sys.modules[__name__] = module = module_from_spec(spec)
        spec.loader.exec_module(module)


sys.meta_path.insert(0, Finder())
run_hidden_customisation()
