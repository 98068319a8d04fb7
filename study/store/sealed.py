"""JSON files with a `checksum` field, by which damage is noticed: task records, manifests and prepared data."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dglmodels.files import write_atomically
from study.digest import digest
from study.store.format import FORMAT, newer_format


def write_sealed(path: Path, content: Mapping[str, Any] | str) -> None:
    """`content` is a JSON object, or the text of one."""
    text = content if isinstance(content, str) else json.dumps(content)
    write_atomically(path, f'{text.removesuffix("}")},"checksum":"{digest(text)}"}}')


def read_sealed(path: Path) -> dict[str, Any] | None:
    """None if the file is missing or damaged. One of a newer format is refused, whatever its checksum."""
    try:
        text = path.read_text(encoding="utf-8")
        fields = dict(json.loads(text))
        is_newer = fields.get("format", FORMAT) > FORMAT
    except (FileNotFoundError, NotADirectoryError, ValueError, TypeError):
        return None
    if is_newer:
        raise newer_format(path, fields["format"])
    checksum, unsealed_text = fields.pop("checksum", None), text.rpartition(',"checksum"')[0] + "}"
    # Release 0.2.0 took some checksums of the fields, which takes longer.
    return fields if checksum == digest(unsealed_text) or checksum == digest(fields) else None
