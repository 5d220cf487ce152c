#!/usr/bin/env python3
"""Writes the letter-case tables of StringLower and StringUpper from Python's Unicode database."""

import sys
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

OUTPUT = Path(__file__).resolve().parent.parent / "src/kernels/cpu/text/case_tables.inc"
LINE_LENGTH = 120


@dataclass
class Run:
    """Every `step`th character from `first` to `last` changes case by adding `shift`."""

    first: int
    last: int
    step: int
    shift: int

    def extend(self, character: int, shift: int) -> bool:
        """Takes in the next character that changes case, if it continues the pattern."""
        step = character - self.last
        if shift != self.shift or step > 2 or (self.first != self.last and step != self.step):
            return False
        self.last, self.step = character, step
        return True


def array(declaration: str, items: list[str]) -> str:
    lines = ["   "]
    for item in items:
        if len(lines[-1]) + len(item) + 2 > LINE_LENGTH:
            lines.append("   ")
        lines[-1] += f" {item},"
    return "\n".join([f"\nconstexpr {declaration}[] = {{", *lines, "};\n"])


def tables(name: str, change: Callable[[str], str]) -> str:
    runs: list[Run] = []
    expansions = []
    for character in range(sys.maxunicode + 1):
        changed = change(chr(character))
        if len(changed) > 1:
            escaped = "".join(f"\\x{byte:02x}" for byte in changed.encode())
            expansions.append(f'{{{character:#x}, "{escaped}"}}')
        elif (shift := ord(changed) - character) and not (runs and runs[-1].extend(character, shift)):
            runs.append(Run(character, character, 1, shift))
    items = [f"{{{run.first:#x}, {run.last:#x}, {run.step}, {run.shift}}}" for run in runs]
    return array(f"CaseRun k{name}Runs", items) + array(f"CaseExpansion k{name}Expansions", expansions)


def main() -> None:
    header = f"// Unicode {unicodedata.unidata_version}, written by scripts/make_case_tables.py.\n// clang-format off\n"
    OUTPUT.write_text(header + tables("Lower", str.lower) + tables("Upper", str.upper))


if __name__ == "__main__":
    main()
