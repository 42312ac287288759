"""The build steps that pyproject.toml cannot express."""

import platform
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_py import build_py

ROOT = Path(__file__).parent.resolve()


class BuildPy(build_py):
    """Lets type checkers find an editable install.

    They cannot follow setuptools' import hook, but do follow a .pth file. It names a folder with
    only a link to the package, since the project's root would also put `tests` on the path.
    """

    def run(self) -> None:
        super().run()
        if self.editable_mode:
            with suppress(OSError):  # with no links, as on Windows, the hook still serves imports
                self._link_package()

    def _link_package(self) -> None:
        link = ROOT / "build" / "editable" / "sse_core"
        link.parent.mkdir(parents=True, exist_ok=True)
        if not link.is_symlink():
            link.symlink_to(Path("..", "..", "sse_core"))
        site = Path(self.get_finalized_command("install").install_lib)
        (site / "sse_core_types.pth").write_text(f"{link.parent}\n", "utf-8")


def extensions() -> list[Extension]:
    """The native scanner, which is optional: if it does not compile, the Python one serves."""
    is_cpython = platform.python_implementation() == "CPython" and sys.platform != "emscripten"
    if not is_cpython or sysconfig.get_config_var("Py_GIL_DISABLED"):  # it relies on the GIL
        return []
    return [Extension("sse_core._speedups", ["sse_core/_speedups.c"], optional=True)]


setup(cmdclass={"build_py": BuildPy}, ext_modules=extensions())
