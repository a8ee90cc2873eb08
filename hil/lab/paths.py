"""Where things are inside a lab."""

from pathlib import Path

# Inside its namespaces every lab has its folder here too. So commands and settings are the same
# for all, socket paths stay short, and nothing needs quoting.
LAB = Path("/run/lab")
ETC = LAB / "etc"
FILES = LAB / "files"
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
