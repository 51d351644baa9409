"""Tables as Markdown and as LaTeX. Every cell is text, whatever characters it holds."""

import re
from collections.abc import Sequence

from agriseg.studies.tables import Table

_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    # After a row's \\, a bracket or star would be read as its option.
    | {character: "{" + character + "}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "±": r"$\pm$",
        "×": r"$\times$",
        "−": "$-$",
        "–": "--",
    }
)


def as_markdown(title: str, notes: Sequence[str], tables: Sequence[Table]) -> str:
    parts = [f"# {_markdown(title)}", *(f"Note: {_markdown(note)}" for note in notes)]
    for table in tables:
        rule = ["---:" if table.is_number(column) else "---" for column in range(len(table.columns))]
        head, *rows = ([_markdown(cell) for cell in row] for row in (table.columns, *table.rows))
        grid = "\n".join(f"| {' | '.join(row)} |" for row in (head, rule, *rows))
        parts += [f"## {_markdown(table.title)}", _markdown(table.caption), grid]
    return "\n\n".join(parts) + "\n"


def as_latex(title: str, notes: Sequence[str], tables: Sequence[Table]) -> str:
    comments = [title, *notes, r"Needs \usepackage{booktabs,adjustbox}."]
    lines = [f"% {_one_line(comment)}" for comment in comments]
    for table in tables:
        sides = "".join("r" if table.is_number(column) else "l" for column in range(len(table.columns)))
        head, *rows = (" & ".join(map(_latex, row)) + r" \\" for row in (table.columns, *table.rows))
        lines += [
            "",
            r"\begin{table}[htbp]\centering",
            rf"\caption{{{_latex(table.title)}. {_latex(table.caption)}}}",
            rf"\begin{{adjustbox}}{{max width=\linewidth}}\begin{{tabular}}{{{sides}}}",
            *(r"\toprule", head, r"\midrule", *rows, r"\bottomrule"),
            r"\end{tabular}\end{adjustbox}",
            r"\end{table}",
        ]
    return "\n".join(lines) + "\n"


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", _one_line(text))


def _latex(text: str) -> str:
    return re.sub("-(?=-)", "-\0", _one_line(text)).translate(_LATEX).replace("\0", "{}")
