"""The passes by name, and mlir-opt's ways of spelling them with their options."""

import re
from collections.abc import Callable
from dataclasses import MISSING, fields
from importlib import import_module
from typing import Any

from xdsl.passes import ModulePass


def _lazily(module: str, name: str) -> Callable[[], type[ModulePass]]:
    return lambda: getattr(import_module(f"..{module}", __package__), name)


PASSES = {
    "canonicalize": _lazily("transforms.canonicalize", "Canonicalize"),
    "import-permutes": _lazily("transforms.import_permutes", "ImportPermutes"),
    "tile-permute": _lazily("transforms.tile_permute", "TilePermute"),
    "optimize-permutes": _lazily("transforms.optimize", "OptimizePermutes"),
    "limit-permute-rank": _lazily("transforms.limit_rank", "LimitPermuteRank"),
    "export-permutes": _lazily("transforms.export_permutes", "ExportPermutes"),
    "lower-permute": _lazily("lowering.lower_permute", "LowerPermute"),
    "convert-nddma-to-upstream": _lazily("lowering.to_upstream", "ConvertNddmaToUpstream"),
}

_OPTION = re.compile(r"""\s*([\w-]+)(?:=("[^"]*"|'[^']*'|.*?(?=\s+[\w-]+=|\s*$)))?""")
_PIPELINE_ITEM = re.compile(r"\s*(?:[\w.]+\(|[,)]|([\w-]+)\s*(?:\{((?:\{[^}]*\}|[^}])*)\})?)\s*")


class UsageError(Exception):
    """A command line that cannot be understood."""


def build_pass(name: str, options: str) -> ModulePass:
    """`options` is `key=value ...`. A value runs up to the next key, or is quoted."""
    if name not in PASSES:
        raise UsageError(f"unknown pass '{name}'; known: {', '.join(PASSES)}")
    definition = PASSES[name]()
    known = {field.name.replace("_", "-"): field for field in fields(definition) if field.init}
    values: dict[str, Any] = {}
    position = 0
    while options[position:].strip():
        match = _OPTION.match(options, position)
        key = match[1].replace("_", "-") if match else options[position:].strip()
        if match is None or key not in known:
            raise UsageError(f"{name} has no option '{key}'; it has: {', '.join(known) or 'none'}")
        values[known[key].name] = _convert(match[2], str(known[key].type), f"{key} of {name}")
        position = match.end()
    for key, field in known.items():
        if field.name not in values and field.default is MISSING:
            raise UsageError(f'{name} needs the option {key}, as in --{name}="{key}=..."')
    return definition(**values)


def _convert(written: str | None, type: str, what: str) -> object:
    text = written or ""
    text = text[1:-1] if text[:1] + text[-1:] in ('""', "''", "{}", "[]") else text
    try:
        if "bool" in type:
            return {"": True, "true": True, "1": True, "false": False, "0": False}[text]
        if "tuple" in type:
            return tuple(map(int, text.split(",")))
        return int(text) if "int" in type else text
    except (KeyError, ValueError):
        kind = (
            "true or false" if "bool" in type else "integers" if "tuple" in type else "an integer"
        )
        raise UsageError(f"option {what} takes {kind}, got '{text}'") from None


def build_pipeline(text: str) -> list[ModulePass]:
    """`a,b{key=value}`. Anchors such as `builtin.module(...)` are accepted, and change nothing."""
    passes: list[ModulePass] = []
    position = 0
    while position < len(text):
        if (match := _PIPELINE_ITEM.match(text, position)) is None:
            raise UsageError(f"cannot read the pass pipeline from '{text[position:]}' on")
        if match[1]:
            passes.append(build_pass(match[1], match[2] or ""))
        position = match.end()
    return passes


def describe_passes() -> str:
    lines = ['passes, run in the order given, as --PASS or --PASS="key=value ...":']
    for name, load in PASSES.items():
        definition = load()
        options = " ".join(f"{f.name.replace('_', '-')}=" for f in fields(definition) if f.init)
        lines += [
            f"  --{name}" + (f'="{options}"' if options else ""),
            f"      {definition.__doc__}",
        ]
    return "\n".join(lines)
