"""How a command ends: its exit status, and messages on standard error."""

import sys

import typer

import stanreg as sr

BROKEN, MISTAKE, UNRELIABLE, UNSUITED = 1, 2, 3, 4


def finish(result: "sr.Fit") -> None:
    if not result.diagnostics.ok:
        tell("warning", result.diagnostics)
        raise typer.Exit(UNRELIABLE)


def tell(kind: str, message: object) -> None:
    print(f"{kind}: {message}", file=sys.stderr)
