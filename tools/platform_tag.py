"""cibuildwheel refuses a pure wheel, before its repair step has added the programs."""

from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class PlatformTag(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        build_data.update(pure_python=False, infer_tag=True)
