"""Adds the one thing that pyproject.toml cannot declare: a .pth file in site-packages."""

from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py


class BuildWithDiscovery(build_py):
    def run(self) -> None:
        super().run()
        # An editable wheel is assembled in the install folder, a regular one in the build folder.
        install = self.get_finalized_command("install")
        root = Path(install.install_lib if self.editable_mode else self.build_lib)
        root.mkdir(parents=True, exist_ok=True)
        self.copy_file("cdg_parlai.pth", str(root))


setup(cmdclass={"build_py": BuildWithDiscovery})
