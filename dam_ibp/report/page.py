"""Self-contained HTML pages: the templates, and figures to go inside them.

A template extends `base.html`, and fills its blocks `title`, `subtitle` and `content`.
"""

import contextlib
import functools
import hashlib
import io
import re
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import jinja2
from markupsafe import Markup

from dam_ibp.report.plain_text import plain

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
COLORS = {
    "blue": "#0072b2",
    "red": "#d55e00",
    "green": "#009e73",
    "orange": "#e69f00",
    "purple": "#cc79a7",
    "sky": "#56b4e9",
    "grey": "#98a2b0",
}

_INK = "#475261"
_STYLE: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": "#c9d0d9",
    "axes.grid": True,
    "axes.labelcolor": _INK,
    "axes.prop_cycle": f"cycler(color={list(COLORS.values())})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "figure.constrained_layout.use": True,
    "font.size": 10,
    "grid.color": "#e9edf2",
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "dam-ibp",
    "text.color": _INK,
    # Users' labels reach the axes, and "$5 to $10" is not a formula.
    "text.parse_math": False,
    "xtick.color": _INK,
    "ytick.color": _INK,
}
_TAG = re.compile(r"<[^>]*>")
_ID_OR_REFERENCE = re.compile(r'( id="|href="#|url\(#)')


def render(template_name: str, **context: Any) -> str:
    """Fills a template. Every value is escaped, and a name that is missing is an error.

    Templates also have the filters `percent` and `number`, which show None as a dash.
    """
    return _environment().get_template(template_name).render(context)


@contextlib.contextmanager
def plot_style() -> Iterator[None]:
    """Gives the shared look to the figures made inside it, whatever the user's matplotlibrc."""
    import matplotlib.style

    with matplotlib.style.context(_STYLE, after_reset=True):
        yield


def svg(figure: "Figure") -> Markup:
    """Returns a figure as markup for a page. The same figure always gives the same bytes."""
    buffer = io.StringIO()
    with plot_style(), warnings.catch_warnings():
        # The browser draws the text, with fonts of its own.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(buffer, format="svg", metadata=blank, transparent=True)
    drawing = buffer.getvalue()
    drawing = drawing[drawing.index("<svg") :]
    # Every figure counts its ids from 1, and they share one page.
    prefix = rf"\1f{hashlib.sha256(drawing.encode()).hexdigest()[:6]}-"
    return Markup(_TAG.sub(lambda tag: _ID_OR_REFERENCE.sub(prefix, tag[0]), drawing))


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("dam_ibp.report"),
        autoescape=True,
        finalize=_visible,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = lambda value, digits=1: _format(value, f".{digits}%")
    environment.filters["number"] = lambda value, digits=0: _format(value, f",.{digits}f")
    environment.globals["colors"] = COLORS
    return environment


def _visible(value: object) -> object:
    # Escaping leaves the characters that reverse the text after them.
    return plain(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _format(value: float | None, spec: str) -> str:
    return "\N{EN DASH}" if value is None or value != value else format(value, spec)
