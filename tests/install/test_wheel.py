import zipfile

FOLDERS = {
    "hil": "hil",
    "scenarios": "hil/scenarios",
    "mac_update_tempest": "mac_update_tempest",
    "etc": "mac_update_tempest/etc",
}


def test_the_wheel_holds_every_module_and_data_file_and_nothing_else(source, wheel):
    expected = {
        f"{package}/{path.relative_to(source / folder)}"
        for folder, package in FOLDERS.items()
        for path in (source / folder).rglob("*")
        if path.is_file()
    }
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected
