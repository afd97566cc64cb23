"""An option that takes one value may still be given several times, as by an alias and then by hand."""

from __future__ import annotations

from collections import Counter
from typing import Any

from typer.core import TyperCommand

from augscope.cli.options import say
from augscope.cli.reports import COMMAND_WORDS


class Command(TyperCommand):
    """A command that says so when it takes only the last of an option's values. It keeps its words for a report."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        COMMAND_WORDS.set(["augscope", ctx.info_name, *args])
        values, _, order = self.make_parser(ctx).parse_args(args=list(args))
        for option, count in Counter(order).items():
            if count > 1 and not option.multiple and isinstance(last := values.get(option.name or ""), str):
                say([f"augscope: {option.opts[0]} takes one value and got {count}. The last is used: {last}"], err=True)
        return super().parse_args(ctx, args)
