"""The sample workbooks were saved by openpyxl, odfpy and xlwt. The others are written here."""

import datetime
import io
import zipfile
from pathlib import Path
from xml.sax.saxutils import escape

import pytest

from hil.inventory.importers import tables, workbook

SAMPLES = Path(__file__).parent / "samples"
MAC, OTHER = "02:00:5e:10:00:01", "02:00:5e:10:00:02"
HEADER = ["Name", "MAC", "BMC IP", "Serial", "User", "Password"]
ROW = ["n1", MAC, "192.0.2.1", "7XK2Q13", "admin", "planted-secret"]
SECOND = ["n2", OTHER, "192.0.2.2", "7XK2Q14", "admin", "planted-secret"]


def with_parts(sample, parts):
    """The sample's archive, with these members replaced."""
    packed = io.BytesIO()
    with (
        zipfile.ZipFile(SAMPLES / sample) as old,
        zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for name in old.namelist():
            new.writestr(name, parts.get(name) or old.read(name))
    return packed.getvalue()


def xlsx_of(rows_xml):
    sheet = f"<worksheet><sheetData>{rows_xml}</sheetData></worksheet>"
    return with_parts("rack.xlsx", {"xl/worksheets/sheet2.xml": sheet})


def xlsx(*rows):
    def cell(value, place):
        if isinstance(value, str):
            return f'<c r="{place}" t="inlineStr"><is><t>{escape(value)}</t></is></c>'
        kind = "d" if isinstance(value, datetime.date) else "n"
        return f'<c r="{place}" t="{kind}"><v>{value}</v></c>'

    return xlsx_of(
        "".join(
            f'<row r="{line}">'
            + "".join(cell(value, f"{'ABCDEFGH'[at]}{line}") for at, value in enumerate(row))
            + "</row>"
            for line, row in enumerate(rows, 1)
        )
    )


def ods_of(tables_xml):
    hidden = (
        '<style:style style:name="hidden" style:family="table">'
        '<style:table-properties table:display="false"/></style:style>'
    )
    content = (
        f"<office:document-content><office:automatic-styles>{hidden}</office:automatic-styles>"
        f"<office:body><office:spreadsheet>{tables_xml}</office:spreadsheet></office:body>"
        "</office:document-content>"
    )
    return with_parts("rack.ods", {"content.xml": content})


def table(name, *rows, style="shown"):
    def cell(value):
        kind = 'office:value-type="string"'
        if isinstance(value, datetime.date):
            kind = f'office:value-type="date" office:date-value="{value}"'
        elif not isinstance(value, str):
            kind = f'office:value-type="float" office:value="{value}"'
        return f"<table:table-cell {kind}><text:p>{escape(str(value))}</text:p></table:table-cell>"

    body = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
    return f'<table:table table:name="{name}" table:style-name="{style}">{body}</table:table>'


def ods(*rows):
    return ods_of(table("Servers", *rows))


@pytest.mark.parametrize("name", ["rack.xlsx", "rack.ods", "rack.xls"])
def test_a_workbook_gives_the_same_rack_as_its_csv(run, name):
    """Each has a title, empty rows, and a MAC, units and ports that are stored as numbers."""
    nodes, _ = run((SAMPLES / name).read_bytes())
    assert nodes == run((SAMPLES.parents[3] / "etc/inventory.csv").read_bytes())[0]
    second = nodes[1]
    assert (second.nics[0].mac, second.unit) == ("52:54:00:12:30:45", "14")
    assert (second.bmc.serial, nodes[2].bmc.port) == ("0041377", 6230)


@pytest.mark.parametrize("book", [xlsx, ods])
def test_what_a_spreadsheet_may_have_spoilt_is_refused_by_its_cell(run, book):
    spoilt = [
        (1, 20050100001, "cell B3, under 'MAC', was stored as a number and lost digits"),
        (1, 5.254e103, "cell B4, under 'MAC', was stored as a number and lost digits"),
        (1, 525400123400, "cell B5, under 'MAC', was stored as a number, and its last zeros"),
        (2, 192168100200, "cell C6, under 'BMC IP', was stored as a number"),
        (3, 12345678901234567890, "cell D7, under 'Serial', was stored as a number and may"),
        (0, datetime.date(2026, 1, 2), "cell A8, under 'Name', was stored as a date"),
    ]
    rows = [[*ROW[:at], value, *ROW[at + 1 :]] for at, value, _ in spoilt]
    said = run(book(["Hall 2"], HEADER, *rows), status=2).splitlines()
    assert len(said) == len(spoilt)
    assert all(message in line for line, (*_, message) in zip(said, spoilt, strict=True))


@pytest.mark.parametrize("book", [xlsx, ods])
def test_a_serial_stored_as_a_number_is_read_and_its_cell_named(run, book):
    [node], notes = run(book(HEADER, [*ROW[:3], 41377, "admin", 1234, "under no heading"]))
    assert node.bmc.serial == "41377"
    assert "a serial is stored as a number in D2: any leading zeros are lost" in notes
    assert "the column of cell G2 is not read" in notes


def test_a_formulas_error_is_refused_and_not_read_as_an_empty_cell(run):
    def marked(book, member, plain, error):
        text = zipfile.ZipFile(io.BytesIO(book)).read(member).decode()
        assert plain in text
        return {member: text.replace(plain, error)}

    rows = ["Name", "MAC 1", "MAC 2"], ["n1", MAC, "#REF!"]
    in_xlsx = '"inlineStr"><is><t>#REF!</t></is>', '"e"><f>#REF!</f><v>#REF!</v>'
    in_ods = "><text:p>#REF!", ' office:string-value="" calcext:value-type="error"><text:p>#REF!'
    for content in (
        "\n".join(map(",".join, rows)),
        with_parts("rack.xlsx", marked(xlsx(*rows), "xl/worksheets/sheet2.xml", *in_xlsx)),
        with_parts("rack.ods", marked(ods(*rows), "content.xml", *in_ods)),
    ):
        assert "has spoilt cell C2, under 'MAC 2'" in run(content, status=2)


def test_a_cells_own_text_is_kept_and_its_lookalikes_are_read(run):
    rack = "\u2116 5, 24 m\xb2 \U0001f469\u200d\U0001f4bb"
    mac = "\u200d\uff10\uff12\uff1a00:5e\u200b:10:00:01\u200c\xa0"
    [node], _ = run(xlsx(["Name", "MAC", "Rack"], ["n1", mac, rack]))
    assert (node.nics[0].mac, node.rack) == (MAC, rack)


def test_every_sheet_is_read_or_named(run):
    book = ods_of(
        table("R1", HEADER, ROW)
        + table("Cables", ["From", "To"])
        + table("R2", HEADER[::-1], SECOND[::-1])
        + table("Old", HEADER, ROW, style="hidden")
    )
    nodes, notes = run(book)
    assert [(node.name, node.nics[0].mac) for node in nodes] == [("n1", MAC), ("n2", OTHER)]
    assert "sheet 'Cables' is left out: it has no MAC column" in notes
    assert "sheet 'Old' is left out (see --sheet): it is hidden" in notes
    assert run(book, "--sheet=R2")[0] == nodes[1:]
    assert "in[Old]:2: name: the same name as on node n1" in run(
        book, "--sheet=R1", "--sheet=Old", status=2
    )
    assert "has no sheet 'R3', only 'R1', 'Cables'" in run(book, "--sheet=R3", status=2)


def repeated(rows, columns, text):
    return ods_of(
        f'<table:table table:name="S"><table:table-row table:number-rows-repeated="{rows}">'
        f'<table:table-cell table:number-columns-repeated="{columns}" office:value-type="string">'
        f"<text:p>{text}</text:p></table:table-cell></table:table-row></table:table>"
    )


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: xlsx_of(" " * workbook.MOST_UNPACKED), "unpacks to more than the limit of 64"),
        (lambda: repeated(1_000_000, 16_000, "x"), "expands past the limit"),
        (lambda: repeated(100, 100, "x" * 2000), "expands past the limit"),
        (
            lambda: xlsx_of('<row><c r="A1"><v>1</v></c><c r="XFD1048576"><v>1</v></c></row>'),
            "expands past the limit",
        ),
        (lambda: xlsx(HEADER, ROW)[:-40], "is damaged"),
        (lambda: xlsx_of("<row><c></row>"), "is damaged"),
        (lambda: b"\xd0\xcf\x11\xe0" + bytes(600), "is damaged"),
        ((SAMPLES / "protected.xlsx").read_bytes, "is protected by a password"),
        (lambda: xlsx(ROW), "no visible sheet with a row of headings"),
    ],
)
def test_a_workbook_that_is_too_large_or_damaged_is_refused(run, make, message):
    assert message in run(make(), status=2)


def test_options_for_another_kind_of_file_are_refused(run):
    assert "--sheet applies to a workbook" in run(f"name,mac\nn1,{MAC}", "--sheet=A", status=2)
    assert "not in the format metal3" in run(xlsx(HEADER, ROW), "--format=metal3", status=2)


def test_cells_are_named_as_a_spreadsheet_shows_them():
    names = [tables.cell_name(column, 3) for column in (0, 25, 26, 701, 702, 16383)]
    assert names == ["A3", "Z3", "AA3", "ZZ3", "AAA3", "XFD3"]
