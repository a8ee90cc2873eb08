"""A program: reads a workbook from standard input, and prints its sheets as JSON.

A few bytes of a workbook can stand for gigabytes of cells, and the library builds them all
before it returns. In a process of its own, it can be held to a limit.
"""

import io
import json
import resource
import sys
from typing import Any

MEMORY = 512 * 2**20
MOST_CELLS = 2_000_000  # from A1 to each sheet's last cell, the empty ones included
MOST_CHARACTERS = 16_000_000


def sheets(raw: bytes) -> dict[str, Any]:
    import python_calamine as calamine

    found, cells, characters = [], 0, 0
    book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(raw))
    for about in book.sheets_metadata:
        if about.typ != calamine.SheetTypeEnum.WorkSheet:
            continue
        sheet = book.get_sheet_by_name(about.name, load_merged_cells=False)
        cells += (sheet.end[0] + 1) * (sheet.end[1] + 1) if sheet.end else 0
        if cells > MOST_CELLS:
            return {"too_large": True}
        # Read as an empty cell, a formula's #REF! would drop a MAC in silence.
        rows = [
            [cell.value if isinstance(cell, calamine.CellError) else cell for cell in row]
            for row in sheet.to_python(skip_empty_area=False, preserve_errors=True)
        ]
        characters += sum(len(cell) for row in rows for cell in row if isinstance(cell, str))
        if characters > MOST_CHARACTERS:
            return {"too_large": True}
        hidden = about.visible != calamine.SheetVisibleEnum.Visible
        found.append({"name": about.name, "hidden": hidden, "rows": rows})
    return {"sheets": found}


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    answer = sheets(sys.stdin.buffer.read())
    sys.stdout.write(json.dumps(answer, default=lambda moment: {"date": str(moment)}))
