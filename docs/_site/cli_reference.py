"""Appends each command's own `--help` to the page `commands`."""

import io
import pkgutil
from collections.abc import Iterator
from contextlib import redirect_stdout, suppress
from importlib import import_module
from typing import Any

import typer
from sphinx.application import Sphinx

from weberfit.cli import commands, main


def setup(app: Sphinx) -> dict[str, Any]:
    app.connect("source-read", _add_commands)
    return {"parallel_read_safe": True}


def _add_commands(app: Sphinx, page: str, source: list[str]) -> None:
    for words in _commands() if page == "commands" else ():
        with redirect_stdout(io.StringIO()) as printed, suppress(SystemExit):
            main([*words, "--help"])
        source[0] += f"\n## {' '.join(words)}\n\n```text\n{printed.getvalue()}```\n"


def _commands() -> Iterator[list[str]]:
    for module in pkgutil.iter_modules(commands.__path__):
        command = import_module(f"{commands.__name__}.{module.name}").command
        if isinstance(command, typer.Typer):
            yield from ([module.name, name] for name in typer.main.get_group(command).commands)
        else:
            yield [module.name]
