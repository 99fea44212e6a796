"""The result of `verify`, as JSON, Markdown and HTML."""

import json
import re
from typing import Any

from markdown_it import MarkdownIt

from .._report import Report

MOST_FAULTS = 20
PAGE = """<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>rlx verify</title>
<style>
:root {{ color-scheme: light dark; }}
body {{ font: 16px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem; }}
table {{ border-collapse: collapse; }}
th, td {{ border-bottom: 1px solid #8884; padding: .25rem .75rem; text-align: left; overflow-wrap: anywhere; }}
pre {{ background: #8882; padding: .75rem; overflow-x: auto; }}
</style>
</head>
<body>
{}</body>
</html>
"""


def text(value: object) -> str:
    """Markdown that shows the value as it is. An underscore within a word marks nothing up."""
    flat = "".join(it if it.isprintable() else " " for it in str(value))
    return re.sub(r"[\\`*\[\]<>|&~#$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", flat)


def fenced(content: str) -> str:
    fence = "`" * max([3, *(len(it) + 1 for it in re.findall("`+", content))])
    return f"{fence}toml\n{content}{fence}"


def table(heads: list[str], rows: list[list[object]]) -> str:
    lines = [heads, ["---"] * len(heads), *([text(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def bullets(sentences: list[str]) -> str:
    return "\n".join(f"- {text(it)}" for it in sentences)


def place(module: dict[str, Any]) -> str:
    return f"{module['file']}:{module['line']}" if module["file"] else "a class without a source file"


def summary(result: dict[str, Any]) -> list[str]:
    code, difference = result["code"], result["difference"]
    against = text(f"{code['class']} ({place(code)})")
    if result["proven"]:
        parts = [f"**Verdict:** Proven. RLX's graph has the tensors and the logits of {against}."]
    else:
        parts = [f"**Verdict:** Not proven against {against}.", bullets(result["reasons"])]
    if difference:
        where = f"{difference['module']} ({difference['class']}, {place(difference)})"
        parts.append(f"**First difference:** {text(where)}.")
    if result["files"]:
        is_written = result["architecture"] is not None
        start = (
            f"RLX wrote {result['architecture']}."
            if is_written
            else "The config has no folder, so no file was written."
        )
        if not result["proven"]:
            start += " The file is the nearest that RLX found. Reports stay provisional until you have filled it in."
        elif not is_written:
            start += " Pass `architecture` to save the one below."
        elif not result["provisional"]:
            start += " Reports that find it are no longer provisional."
        parts.append(f"**Architecture file:** {text(start)}")
    return parts


def markdown(result: dict[str, Any]) -> str:
    parts = [f"# Verify: {text(result['model'])}", *summary(result)]
    if faults := result["tensors"]["faults"]:
        rows = [[it["module"], it["class"], place(it), it["detail"]] for it in faults[:MOST_FAULTS]]
        parts += ["## Tensors that differ", table(["module", "class", "code", "difference"], rows)]
        parts += [f"The JSON has {len(faults) - MOST_FAULTS} more."] * (len(faults) > MOST_FAULTS)
    parts += ["## What was checked", f"The full model has {result['tensors']['count']:,} tensors."]
    if result["samples"]:
        rows = [
            [it["name"], it["layers"], it["tokens"], "agree" if it["agrees"] else "differ", it["error"], it["purpose"]]
            for it in result["samples"]
        ]
        parts.append(table(["sample", "layers", "tokens", "logits", "error", "purpose"], rows))
    parts += ["## What was not checked", bullets(result["not_checked"])]
    if questions := result["open_questions"]:
        parts += ["## Open questions", "These keep reports on this checkpoint provisional."]
        parts.append(bullets([it["detail"] for it in questions[:MOST_FAULTS]]))
    for file in result["files"]:
        parts += [f"## {text(file['name'])}", fenced(file["text"])]
    return "\n\n".join(parts) + "\n"


def as_report(result: dict[str, Any]) -> Report:
    page = markdown(result)
    body = MarkdownIt("commonmark", {"html": False}).enable("table").render(page)
    return Report({"json": json.dumps(result, indent=2) + "\n", "md": page, "html": PAGE.format(body)})
