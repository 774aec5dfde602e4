"""pdfplumber's page, with only what we need of a letter. Its full description is slow."""

from typing import Any

from pdfminer.layout import LTChar
from pdfplumber.page import Page


class LeanPage(Page):
    def process_object(self, obj: Any) -> dict[str, Any]:
        if not isinstance(obj, LTChar):
            return super().process_object(obj)
        left, floor = self.mediabox[0], self.mediabox[1] + self.height
        return {
            "object_type": "char",
            "text": obj.get_text(),
            "fontname": str(obj.fontname),
            "size": obj.size,
            "matrix": obj.matrix,
            "tag": getattr(obj, "tag", None),
            "x0": left + obj.x0,
            "x1": left + obj.x1,
            "top": floor - obj.y1,
            "bottom": floor - obj.y0,
            "height": obj.height,
        }
