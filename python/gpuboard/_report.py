"""A report, in its three forms."""

from __future__ import annotations

import html
from typing import Any, Dict


class Report(Dict[str, Any]):
    """Has the keys of `gpuboard report --json`. It prints as text, and shows as the page in a notebook."""

    def __init__(self, data: dict[str, Any], text: str, page: str) -> None:
        super().__init__(data)
        self._text, self._page = text, page

    def __repr__(self) -> str:
        return self._text.rstrip("\n")

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and scripts apart from the notebook's.
        return (
            f'<iframe title="gpuboard report" sandbox="allow-scripts" srcdoc="{html.escape(self._page)}" '
            'style="width: 100%; height: 800px; border: 0; resize: vertical"></iframe>'
        )
