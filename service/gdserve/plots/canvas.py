"""From a drawing to the bytes of an image, with users' text shown as typed."""

import io
import re
import threading
import warnings
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from typing import Any

import matplotlib
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure

COLOURS = ["#2563eb", "#ea580c", "#059669", "#c026d3", "#ca8a04", "#0891b2", "#dc2626", "#7c3aed", "#65a30d", "#78716c"]
GREY = "#64748b"

_FONT = "DejaVu Sans"  # comes with matplotlib
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ufffe\uffff]")  # XML forbids most of these
_STYLE = {
    "axes.edgecolor": "#cbd5e1",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "font.size": 10,
    "legend.fontsize": 9,
    "legend.frameon": False,
    "svg.fonttype": "none",  # text stays text, and the viewer finds the fonts
    "svg.hashsalt": "gdserve",
    "text.parse_math": False,
    "xtick.color": GREY,
    "ytick.color": GREY,
}
# matplotlib reads its style from one global table, and is not safe for threads. So one figure is made at a time.
_lock = threading.Lock()
# These would write users' text, or nothing of use, to the log.
warnings.filterwarnings("ignore", r"Glyph \d+ .* missing|constrained_layout not applied", UserWarning)


def render(
    paint: Callable[[Figure], None],
    image_format: str,
    texts: Iterable[object] = (),
    inches: tuple[float, float] = (5, 3.75),
) -> bytes:
    """`texts` are the users' own, which may need other fonts."""
    image, characters = io.BytesIO(), sorted(set("".join(map(shown, texts))))
    with _lock:
        fonts = dict.fromkeys([_FONT, *map(_font_with, characters), "sans-serif"])
        style: Any = _STYLE | {"font.family": list(fonts), "font.sans-serif": [_FONT]}
        with matplotlib.rc_context(style):
            figure = Figure(figsize=inches, layout="constrained")
            paint(figure)
            figure.savefig(
                image, format=image_format, dpi=min(192, 1600 / inches[0]), metadata={"Date": None, "Creator": None}
            )
    return image.getvalue()


def shown(label: object, longest: int = 48) -> str:
    text = str(label).lower() if isinstance(label, bool) else str(label)
    text = _UNPRINTABLE.sub(lambda found: repr(found[0])[1:-1], text)
    return text if len(text) <= longest else f"{text[: longest - 8]}…{text[-7:]}"  # names often differ at the end


def say(axes: Axes, message: str) -> None:
    axes.set_axis_off()
    axes.text(0.5, 0.5, message, color=GREY, ha="center", va="center", transform=axes.transAxes)


@cache
def _fonts() -> list[font_manager.FontEntry]:
    """The installed fonts, those most like the usual one first."""
    plain = (font for font in font_manager.fontManager.ttflist if font.style == "normal" and font.weight == 400)
    usable = (font for font in plain if not font.name.startswith(("Last Resort", "cm", "STIXNon", "STIXSize")))
    return sorted(
        usable, key=lambda font: (font.name != _FONT, "Sans" not in font.name, "Mono" in font.name, font.name)
    )


@lru_cache(maxsize=2**14)
def _font_with(character: str) -> str:
    having = (font for font in _fonts() if font_manager.get_font(font.fname).get_char_index(ord(character)))
    return next((font.name for font in having), _FONT)
