"""Lets the stock `parlai` command find our tasks, zoo and presets, with no edit to ParlAI.

`cdg_parlai.pth` calls `install` whenever Python starts, so this imports next to nothing.
"""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

# The modules that ParlAI looks for, and ours that stand in for them.
_ALIASES = {
    "parlai.tasks.cdg_parlai": "cdg_parlai.tasks",
    "parlai.tasks.cdg_parlai.agents": "cdg_parlai.tasks.teachers",
    "parlai.tasks.cdg_parlai.worlds": "cdg_parlai.serving.worlds",
    "parlai.zoo.cdg_parlai": "cdg_parlai.zoo",
    "parlai.zoo.cdg_parlai.build": "cdg_parlai.zoo.build",
}


class _AliasLoader:
    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        ours = import_module(_ALIASES[module.__name__])
        vars(module)["__getattr__"] = lambda name: getattr(ours, name)


class _OptLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        import warnings

        with warnings.catch_warnings():  # or every command opens with this warning
            warnings.filterwarnings("ignore", "pkg_resources is deprecated")
            super().exec_module(module)
        import_module("cdg_parlai.compat.presets").extend(module.Opt)
        import_module("cdg_parlai.compat.opt_files").guard(module.Opt)
        import_module("cdg_parlai.compat.notices").forward()


class _LaunchersLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        import_module("cdg_parlai.compat.launchers").extend(module)


_EXTENDED = {"parlai.core.opt": _OptLoader, "parlai.utils.distributed": _LaunchersLoader}


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name in _ALIASES:
            return ModuleSpec(name, _AliasLoader(), is_package=name.endswith(".cdg_parlai"))  # type: ignore[arg-type]
        if name in _EXTENDED and (spec := PathFinder.find_spec(name, path)):
            spec.loader = _EXTENDED[name](name, str(spec.origin))
            return spec
        return None


def install() -> None:
    if not any(isinstance(finder, _Finder) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Finder())
