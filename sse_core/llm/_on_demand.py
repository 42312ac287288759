"""The exports that are imported at their first use, so that a reader does not pay for them."""

from ._history import History
from ._model.file import File
from ._redact.redactor import Redactor
from ._ui_encoder import UiEncoder
from ._ui_request import UiRequest

__all__ = ["File", "History", "Redactor", "UiEncoder", "UiRequest"]
