"""Makes `-o cdg_parlai/NAME` load our presets. ParlAI searches only its own."""

from importlib import import_module
from pathlib import Path
from typing import Any

from cdg_parlai.core.errors import CdgError

_PREFIX = "cdg_parlai/"


def preset_files() -> dict[str, Path]:
    folder = Path(import_module("cdg_parlai.opt_presets").__path__[0])
    return {
        _PREFIX + file.relative_to(folder).with_suffix("").as_posix(): file
        for file in sorted(folder.glob("*/*.opt"))
    }


def extend(opt_class: Any) -> None:
    load_stock = opt_class.load_init.__func__

    def load_init(cls: Any, optfile: str) -> Any:
        # ParlAI splits a list of presets, and calls this again for each.
        if not optfile.startswith(_PREFIX) or "," in optfile or Path(optfile).is_file():
            return load_stock(cls, optfile)
        presets = preset_files()
        if optfile not in presets:
            raise CdgError(f"there is no preset {optfile}; there are {', '.join(presets)}")
        # Without this, a preset's training flags crash every command but train_model.
        return cls(allow_missing_init_opts=True, **cls.load(str(presets[optfile])))

    opt_class.load_init = classmethod(load_init)
