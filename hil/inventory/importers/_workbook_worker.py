"""A program: prints the sheets of the workbook that it is given, as JSON.

A few bytes of a workbook can stand for gigabytes of cells, and the library builds them all
before it returns. In a process of its own, it can be held to a limit.
"""

import json
import resource
import sys
from typing import Any

MEMORY = 512 * 2**20
MOST_CELLS = 2_000_000  # from A1 to each sheet's last cell, the empty ones included
MOST_CHARACTERS = 16_000_000


def sheets(path: str) -> dict[str, Any]:
    import python_calamine as calamine

    found, cells, characters = [], 0, 0
    try:
        book = calamine.CalamineWorkbook.from_path(path)
        for about in book.sheets_metadata:
            if about.typ != calamine.SheetTypeEnum.WorkSheet:
                continue
            sheet = book.get_sheet_by_name(about.name)
            cells += (sheet.end[0] + 1) * (sheet.end[1] + 1) if sheet.end else 0
            if cells > MOST_CELLS:
                return {"error": "large"}
            rows = sheet.to_python(skip_empty_area=False)
            characters += sum(len(cell) for row in rows for cell in row if isinstance(cell, str))
            if characters > MOST_CHARACTERS:
                return {"error": "large"}
            hidden = about.visible != calamine.SheetVisibleEnum.Visible
            found.append({"name": about.name, "hidden": hidden, "rows": rows})
    except calamine.PasswordError:
        return {"error": "password"}
    except calamine.CalamineError as error:
        return {"error": "large" if "limit exceeded" in str(error) else "damaged"}
    return {"sheets": found}


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    answer = sheets(sys.argv[1])
    sys.stdout.write(json.dumps(answer, default=lambda moment: {"date": str(moment)}))
