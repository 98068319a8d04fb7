"""Content keys."""

from __future__ import annotations

import hashlib
import json


def digest(*parts: object) -> str:
    """128 bits, in hex, of anything that JSON can hold. The order of a mapping's keys does not matter."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, separators=(",", ":")).encode()).hexdigest()[:32]
