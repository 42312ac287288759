"""For the API reference: shows `**options: Unpack[...]` as the keywords that it stands for.

Griffe's own extension for this knows only `typing.Unpack`, and not inherited keys.
"""

from typing import Any

from griffe import Extension, Function, Parameter, ParameterKind


class SpellOutOptions(Extension):
    def on_function(self, *, func: Function, **_: Any) -> None:
        if "options" not in func.parameters:
            return
        annotation: Any = func.parameters["options"].annotation
        if not str(annotation).startswith("Unpack["):
            return
        del func.parameters["options"]
        for key in func.modules_collection[annotation.slice.canonical_path].attributes.values():
            func.parameters.add(
                Parameter(
                    key.name,
                    annotation=key.annotation,
                    kind=ParameterKind.keyword_only,
                    default="...",
                )
            )
