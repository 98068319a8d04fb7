"""The templates of the pages. A page may load nothing, and run no script but ours."""

from __future__ import annotations

import base64
import hashlib
from pathlib import Path
from typing import Any

import jinja2

_TEMPLATES = Path(__file__).parent / "templates"


def fill(template: str, **values: Any) -> str:
    style, script = ((_TEMPLATES / name).read_text(encoding="utf-8") for name in ("page.css", "tables.js"))
    environment = jinja2.Environment(loader=jinja2.FileSystemLoader(_TEMPLATES), autoescape=True, trim_blocks=True)
    environment.filters["data_uri"] = data_uri
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return environment.get_template(template).render(style=style, script=script, script_hash=script_hash, **values)


def data_uri(content: str | bytes, media_type: str) -> str:
    encoded = base64.b64encode(content.encode() if isinstance(content, str) else content)
    return f"data:{media_type};base64,{encoded.decode()}"
