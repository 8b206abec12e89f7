"""The words of a formula, checked for what would be read as something else than was meant."""

import itertools
import re
from typing import Any

from stanreg._design.formula import expression
from stanreg._design.formula.special_terms import BARS
from stanreg._errors import FormulaError

_SIGNS = ("+", "-")
_BINARY = ("*", "/", ":", "**", "^", "%in%", *BARS)


def refuse_bar_after_outcome(tokens: list[Any]) -> None:
    """Left of the ~, brms writes a bar before what else is known of the outcome."""
    operators = [token.token if token.kind.value == "operator" else "" for token in tokens]
    bar = next((place for place, operator in enumerate(operators) if "|" in operator), None)
    tilde = next((place for place, operator in enumerate(operators) if "~" in operator), 0)
    if bar is None or bar >= tilde:
        return
    outcome = " ".join(token.token for token in tokens[:bar])
    advice = []
    for token in tokens[bar + 1 : tilde]:
        called, _, rest = token.token.removeprefix("resp_").partition("(")
        column = rest.removesuffix(")").strip(" `")
        if called == "trials" and column.isdecimal():
            advice.append(f"Add a column n that holds {column}.")
            advice.append(expression.binomial_advice(outcome, "n"))
        elif called == "trials":
            advice.append(expression.binomial_advice(outcome, column))
        elif called == "cens":
            advice.append(expression.CENSORING_ADVICE)
        elif called == "weights":
            advice.append(f"Pass weights={column!r} (--weights).")
    otherwise = "For either of two conditions, write I(a | b)."
    raise FormulaError(f"An outcome cannot be followed by |. {' '.join(advice) or otherwise}")


def operators_in(token: Any, text: str) -> list[str]:
    """The tokenizer joins neighbouring operators, and drops the signs around %in%."""
    if text[token.source_start] == "%":
        if token.token != "in":
            raise FormulaError(
                f"A formula has no operator %{token.token}%. Put arithmetic inside I()."
            )
        return ["%in%"]
    operators = re.findall(r"\*\*|\|\||[-+*/:^~|]|[^-+*/:^~|]+", token.token)
    if unknown := [operator for operator in operators if operator[0] not in "-+*/:^~|"]:
        raise FormulaError(
            f"A formula has no operator {unknown[0]}. Put comparisons and arithmetic inside I(), "
            "as in I(a > 0), and backticks around a column name that has symbols."
        )
    return operators


def left_and_right(words: list[str], text: str) -> tuple[list[str], list[str]]:
    """The words left and right of the ~, the left without brackets around it."""
    if words.count("~") == 1:
        left, right = words[: words.index("~")], words[words.index("~") + 1 :]
        while left[:1] == ["("] and left[-1:] == [")"]:
            left = left[1:-1]
        if left and right:
            return left, right
    raise FormulaError(
        f"A formula has one outcome, a ~ and its predictors, as in 'y ~ x', not {text!r}."
    )


def check_syntax(words: list[str]) -> None:
    """Terms and operators must take turns. formulaic would read `- * a` as a formula."""
    if "[" in words or "]" in words:
        raise SyntaxError("Group terms with round brackets.")
    for before, word in itertools.pairwise(["(", *words, ")"]):
        after_term = before not in ("(", *_SIGNS, *_BINARY)
        needs_term = word in (")", *_BINARY)
        if needs_term and not after_term:
            raise SyntaxError(
                f"A term is missing after {before}."
                if word == ")"
                else f"A term is missing before {word}."
            )
        if after_term and not needs_term and word not in _SIGNS:
            raise SyntaxError(f"An operator is missing between {before} and {word}.")


def stray_arithmetic(words: list[str]) -> str | None:
    """The stretch around a stray sign, or a number that is not the intercept or a whole power."""
    padded, depth = ["+", *words, "+"], 0
    for place, word in enumerate(words):
        depth += (word == "(") - (word == ")")
        before, after = padded[place], padded[place + 2]
        if word in _SIGNS and before in _BINARY:
            return f"a {'**' if before in ('**', '^') else '*'} {word}b"
        if word == "." or word[0] not in "0123456789.'\"":
            continue
        intercept = word in ("0", "1") and depth == 0 and before in _SIGNS and after in _SIGNS
        power = before in ("**", "^") and re.fullmatch(r"[1-9]\d{0,5}", word)
        if intercept or (power and after not in ("**", "^")):
            continue
        for stretch in (words[max(place - 2, 0) : place + 1], words[place : place + 3]):
            if len(stretch) == 3 and stretch[0][0].isalnum() and stretch[2][0].isalnum():
                return " ".join(stretch).replace("^", "**").replace(":", "*")
        return "2 * a"
    return None
