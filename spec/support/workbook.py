"""Writes a workbook: workbook.py PATH SHEETS. SHEETS is JSON, from each sheet's name to its rows.

A cell is text, a number, or a list of its type and its value, with "f" for a formula that has none.
A sheet that is a number unpacks to that many MiB.
"""
import json
import sys
import zipfile
from xml.sax.saxutils import escape

MAIN = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
OFFICE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def relationships(targets):
    rows = (f'<Relationship Id="r{n}" Type="{OFFICE}/{kind}" Target="{path}"/>' for n, (kind, path) in enumerate(targets))
    return f'<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">{"".join(rows)}</Relationships>'


def cell(place, value):
    if isinstance(value, str):
        return f'<c r="{place}" t="inlineStr"><is><t>{escape(value)}</t></is></c>'
    kind, text = value if isinstance(value, list) else ("n", value)
    if kind == "f":
        return f'<c r="{place}"><f>{text}</f><v></v></c>'
    return f'<c r="{place}" t="{kind}"><v>{text}</v></c>'


def row(number, cells):
    return f'<row r="{number}">{"".join(cell(chr(65 + n) + str(number), value) for n, value in enumerate(cells))}</row>'


sheets = json.loads(sys.argv[2])
with zipfile.ZipFile(sys.argv[1], "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
    listed = "".join(f'<sheet name="{name}" sheetId="{n + 1}" r:id="r{n}"/>' for n, name in enumerate(sheets))
    book.writestr("_rels/.rels", relationships([("officeDocument", "xl/workbook.xml")]))
    book.writestr("xl/workbook.xml", f'<workbook {MAIN} xmlns:r="{OFFICE}"><sheets>{listed}</sheets></workbook>')
    book.writestr("xl/_rels/workbook.xml.rels", relationships(("worksheet", f"worksheets/{n}.xml") for n in range(len(sheets))))
    for n, rows in enumerate(sheets.values()):
        with book.open(f"xl/worksheets/{n}.xml", "w") as part:
            part.write(f"<worksheet {MAIN}><sheetData>".encode())
            for piece in [b" " * 2**20] * rows if isinstance(rows, int) else (row(*one).encode() for one in enumerate(rows, 1)):
                part.write(piece)
            part.write(b"</sheetData></worksheet>")
