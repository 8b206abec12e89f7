"""A model stated in ~ notation. The text, the LaTeX and the diagram are all drawn from it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from stanreg._types import Array

_GREEK = re.compile(
    r"\b(alpha|beta|gamma|delta|kappa|theta|mu|sigma|lambda|tau|nu|phi|Phi|Sigma)(?![A-Za-z])"
)
_WORD = re.compile(r"(?<![\\A-Za-z])([A-Za-z]{2,})")
_NAME = re.compile(r"[A-Za-z]+\d?")
_LATEX_TEXT = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "\n": " ",
}


@dataclass(frozen=True)
class Sketch:
    """The outline of a distribution, for the diagram: a curve, or bars if discrete."""

    x: Array
    density: Array
    discrete: bool = False


@dataclass(frozen=True)
class Statement:
    """One line of a model: `symbol ~ distribution(arguments)`, or `symbol = arguments[0]`.

    `symbol` and `arguments` are the package's own notation. `label`, the name of one
    coefficient, is the user's text and is escaped wherever it is typeset.
    """

    symbol: str
    distribution: str | None
    arguments: tuple[str, ...] = ()
    sketch: Sketch | None = field(default=None, compare=False)
    label: str = ""
    note: str = ""

    @property
    def relation(self) -> str:
        return "=" if self.distribution is None else "~"

    @property
    def subject(self) -> str:
        return f"{self.symbol}[{self.label}]" if self.label else self.symbol

    def uses(self, other: "Statement") -> bool:
        return self.place_of(other) >= 0

    def place_of(self, other: "Statement") -> int:
        """Where the right-hand side mentions what `other` defines, or -1."""
        words = _NAME.findall(" ".join(self.arguments))
        name = _NAME.findall(other.symbol)[-1]
        return words.index(name) if name in words else -1

    def with_argument(self, old: str, new: str) -> "Statement":
        return replace(self, arguments=tuple(new if a == old else a for a in self.arguments))

    def right_side(self) -> str:
        if self.distribution is None:
            return self.arguments[0]
        return self.distribution + (f"({', '.join(self.arguments)})" if self.arguments else "")

    def with_bounds(self) -> str:
        """The right side, and the note where that tells how it is truncated."""
        truncated = (self.distribution or "").startswith("Truncated")
        return f"{self.right_side()}, {self.note}" if truncated else self.right_side()

    def latex(self) -> str:
        left = math(self.symbol) + (f"_{{{_latex_text(self.label)}}}" if self.label else "")
        right = r",\ ".join(math(argument) for argument in self.arguments)
        if self.distribution is None:
            line = f"{left} &= {right}"
        else:
            line = rf"{left} &\sim {_latex_text(self.distribution)}" + (right and f"({right})")
        return line + (rf" && {_latex_text(self.note)}" if self.note else "")


@dataclass(frozen=True)
class StatedModel:
    """A model's statements, the likelihood first. `str()` gives text, `.latex()` LaTeX."""

    statements: Sequence[Statement]

    def __repr__(self) -> str:
        width = min(max(len(line.subject) for line in self.statements), 24)
        return "\n".join(
            f"{line.subject:>{width}} {line.relation} {line.right_side()}"
            + (f"   ({line.note})" if line.note else "")
            for line in self.statements
        )

    def latex(self) -> str:
        """An `aligned` environment, to be placed in display mathematics."""
        lines = " \\\\\n".join(line.latex() for line in self.statements)
        return f"\\begin{{aligned}}\n{lines}\n\\end{{aligned}}"

    def _repr_latex_(self) -> str:
        return f"$${self.latex()}$$"


def math(notation: str) -> str:
    """The package's plain notation as mathematics that LaTeX and Matplotlib both accept."""
    typeset = _GREEK.sub(r"\\\1", notation)
    typeset = re.sub(r"sqrt\(([^()]*)\)", r"\\sqrt{\1}", typeset)
    typeset = typeset.replace("R2", "R^2")
    typeset = _WORD.sub(r"\\mathrm{\1}", typeset)
    typeset = re.sub(r"(?<=[A-Za-z}])([2-4])\b", r"_\1", typeset)  # a linear predictor's mark
    return re.sub(r"(?<=[\w})]) (?=[\w\\])", r"\\,", typeset)


def number(value: float) -> str:
    return f"{value:.4g}"


def _latex_text(text: str) -> str:
    return r"\text{" + text.translate(str.maketrans(_LATEX_TEXT)) + "}"
