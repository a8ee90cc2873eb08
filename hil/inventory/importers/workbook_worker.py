"""A program: prints the sheets of a workbook as JSON. It is given a copy, which it rewrites.

A few bytes of a workbook can stand for gigabytes of cells, and the library builds them all
before it returns. In a process of its own, it can be held to a limit.
"""

import io
import json
import re
import resource
import sys
import zipfile
from pathlib import Path
from typing import Any

MEMORY = 512 * 2**20
MOST_CELLS = 2_000_000  # from A1 to each sheet's last cell, the empty ones included
MOST_CHARACTERS = 16_000_000


def show_errors(copy: Path) -> None:
    """The library reads a formula's #REF! as an empty cell, which would drop a MAC in silence."""
    with zipfile.ZipFile(io.BytesIO(copy.read_bytes())) as old, zipfile.ZipFile(copy, "w") as new:
        for name in dict.fromkeys(old.namelist()):
            content = old.read(name)
            if name.startswith("xl/worksheets/"):
                content = content.replace(b' t="e"', b' t="str"')
            elif name == "content.xml":
                content = re.sub(
                    rb' (office:string-value=""|calcext:value-type="error")', b"", content
                )
            new.writestr(name, content)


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
    if Path(sys.argv[1]).read_bytes().startswith(b"PK"):
        show_errors(Path(sys.argv[1]))
    answer = sheets(sys.argv[1])
    sys.stdout.write(json.dumps(answer, default=lambda moment: {"date": str(moment)}))
