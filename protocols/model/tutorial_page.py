"""Runs docs/tutorial.py, and writes it out as docs/tutorial.md with its pictures."""

import ast
import contextlib
import io
import re
from pathlib import Path

from matplotlib.figure import Figure

from protocols.common import write

SOURCE, PAGE = Path(__file__).parents[2] / "docs/tutorial.py", Path("docs/tutorial.md")


def run_cell(code, namespace):
    """What it prints, and the value of its last line, as in a notebook."""
    *statements, last = ast.parse(code).body
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(compile(ast.Module(statements, []), SOURCE, "exec"), namespace)
        value = eval(compile(ast.Expression(last.value), SOURCE, "eval"), namespace)
    return printed.getvalue(), value


def main():
    parts, namespace, pictures = [], {}, 0
    for cell in SOURCE.read_text("utf-8").split("# %%")[1:]:
        kind, text = cell.split("\n", 1)
        if "markdown" in kind:
            parts.append(re.sub(r"(?m)^# ?", "", text).strip())
            heading = re.findall(r"(?m)^#+ (.+)", "\n".join(parts))[-1]
            continue
        printed, value = run_cell(text, namespace)
        parts += [f"```py\n{text.strip()}\n```", *([f"```text\n{printed}```"] if printed else [])]
        if isinstance(value, Figure):
            pictures += 1
            write(f"model/tutorial-{pictures}", value)
            parts.append(f"![{heading}](../results/model/tutorial-{pictures}.png)")
    PAGE.parent.mkdir(exist_ok=True)
    PAGE.write_text("\n\n".join(parts) + "\n", "utf-8")


if __name__ == "__main__":
    main()
