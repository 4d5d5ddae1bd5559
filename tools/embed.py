#!/usr/bin/env python3
"""Turn files under data/ into the C table that src/base/data.h declares.

Usage: embed.py OUTPUT DATA_FOLDER FILE...
"""

import sys
from pathlib import Path


def literal(content: bytes) -> str:
    return '"' + "".join(f"\\{byte:03o}" for byte in content) + '"'


def main(output: str, folder: str, *files: str) -> None:
    root = Path(folder).resolve()
    rows = [
        f'\t{{ "{path.relative_to(root)}", SPAN_INIT({literal(path.read_bytes())}) }},\n'
        for path in sorted(Path(file).resolve() for file in files)
    ]
    head = '#include "base/data.h"\n\nconst struct data_file data_files[] = {\n'
    Path(output).write_text(head + "".join(rows) + "\t{ 0 },\n};\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
