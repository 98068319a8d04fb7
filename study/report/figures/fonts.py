"""Fonts for names in scripts that Matplotlib's own font lacks."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

from matplotlib import font_manager

_USUAL = "DejaVu Sans"


@dataclass(frozen=True)
class Fonts:
    families: list[str]
    has_every_letter: bool


def fonts_for(text: str) -> Fonts:
    missing = {ord(letter) for letter in set(text) if not letter.isascii() and letter.isprintable()}
    if missing:
        missing -= _letters_of(_USUAL)
    if not missing:
        return Fonts([_USUAL], has_every_letter=True)
    _notice_new_fonts()
    families = [_USUAL]
    # Matplotlib's last resort has a box for every letter.
    installed = {font.name for font in font_manager.fontManager.ttflist if not font.name.startswith("Last Resort")}
    for family in sorted(installed - {_USUAL}, key=lambda name: ("Sans" not in name, "Mono" in name, name)):
        if not missing:
            break
        if covered := missing & _letters_of(family):
            families.append(family)
            missing -= covered
    return Fonts(families, not missing)


def _notice_new_fonts() -> None:
    """Matplotlib lists the machine's fonts only when it is first used."""
    listed = {font.fname for font in font_manager.fontManager.ttflist}
    for path in sorted(set(font_manager.findSystemFonts()) - listed):
        with suppress(OSError, RuntimeError, ValueError):
            font_manager.fontManager.addfont(path)


def _letters_of(family: str) -> set[int]:
    try:
        path = font_manager.findfont(font_manager.FontProperties(family=[family]), fallback_to_default=False)
        return set(font_manager.get_font(path).get_charmap())
    except (OSError, RuntimeError, ValueError):  # it was removed, or holds only bitmaps
        return set()
