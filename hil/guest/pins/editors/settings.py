"""Files of KEY=VALUE lines, read with the position of each."""

import re
from dataclasses import dataclass

_LINE = re.compile(r"[^\n]*\n?")
_SECTION = re.compile(r"[\s\ufeff]*\[(.*)\]\s*")
_SETTING = re.compile(r"[\s\ufeff]*(?:export\s+)?([\w.-]+)[ \t]*=[ \t]*")


@dataclass(frozen=True)
class Setting:
    section: str
    key: str
    value: str
    start: int  # of its line
    end: int  # after its line's ending
    value_end: int
    ending: str

    def line(self, key: str, value: str) -> str:
        """Another setting to stand in this one's place."""
        return f"{key}={value}{self.ending}"


def read_ini(text: str) -> list[Setting]:
    """A line that continues another is no setting, and one that is continued keeps its mark."""
    settings, section, continued = [], "", False
    for found in _LINE.finditer(text):
        line = found[0].rstrip()
        if continued:
            pass
        elif heading := _SECTION.fullmatch(line):
            section = heading[1]
        elif setting := _SETTING.match(line):
            ending = found[0][len(found[0].rstrip("\r\n")) :]
            value, value_end = line[setting.end() :], found.start() + len(line)
            settings.append(Setting(section, setting[1], value, *found.span(), value_end, ending))
        continued = line.endswith("\\") and not line.lstrip().startswith(("#", ";"))
    return settings
