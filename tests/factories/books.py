"""Builders of small TEI, EPUB, PDF and Project Gutenberg files."""

import io
import zipfile

LICENCE = "Clause {}. You may copy this electronic work under the terms of this licence.\n\n"
LICENCE_TEXT = "".join(map(LICENCE.format, range(60)))
GUTENBERG_HEADER = """The Project Gutenberg EBook of The Mill, by Ann Lee

This eBook is for the use of anyone anywhere, under the licence below.

Title: The Mill
       A Tale

Author: Ann Lee

Release Date: May 1, 2004 [EBook #1]

*** START OF THIS PROJECT GUTENBERG EBOOK THE MILL ***

Produced by a volunteer

"""
GUTENBERG_FOOTER = "\n*** END OF THIS PROJECT GUTENBERG EBOOK THE MILL ***\n\n" + LICENCE_TEXT


def build_paragraph(number, line_count=6):
    """Return hard-wrapped prose that starts with `Paragraph` and ends with a full stop."""
    line = "and the miller walked along the river until the light had gone\n"
    return (
        f"Paragraph {number} tells how the long day ended at the old mill,\n"
        + line * line_count
        + "home.\n"
    )


def build_chapters(chapter_count=4, paragraph_count=9):
    return "\n\n".join(
        f"CHAPTER {chapter + 1}\n\n" + "\n".join(map(build_paragraph, range(paragraph_count)))
        for chapter in range(chapter_count)
    )


def build_html_paragraphs(text):
    return "".join(f"<p>{paragraph}</p>" for paragraph in text.split("\n\n"))


def build_tei(body, header="", front="", prolog=""):
    return (
        f'{prolog}<TEI xmlns="http://www.tei-c.org/ns/1.0"><teiHeader>{header}</teiHeader>'
        f"<text><front>{front}</front><body>{body}</body></text></TEI>"
    ).encode()


def build_epub(bodies, metadata="", items="", members=None):
    """Return an EPUB whose spine is `bodies`. Its manifest and archive have the reverse order."""
    indices = range(len(bodies))
    manifest = "".join(
        f'<item id="c{index}" href="text/part%20{index}.xhtml" media-type="application/xhtml+xml"/>'
        for index in reversed(indices)
    )
    spine = "".join(f'<itemref idref="c{index}"/>' for index in indices)
    files = {
        "mimetype": "application/epub+zip",
        "META-INF/container.xml": '<container xmlns="urn:oasis:names:tc:opendocument:xmlns:'
        'container"><rootfiles><rootfile full-path="OPS/book.opf"/></rootfiles></container>',
        "OPS/book.opf": '<package xmlns="http://www.idpf.org/2007/opf" '
        'xmlns:dc="http://purl.org/dc/elements/1.1/">'
        f"<metadata>{metadata}</metadata><manifest>{manifest}{items}</manifest>"
        f"<spine>{spine}</spine></package>",
    }
    for index in reversed(indices):
        files[f"OPS/text/part {index}.xhtml"] = (
            '<?xml version="1.0" encoding="UTF-8"?><html xmlns="http://www.w3.org/1999/xhtml">'
            f"<head><title/></head><body>{bodies[index]}</body></html>"
        )
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in (files | (members or {})).items():
            if content is not None:
                archive.writestr(name, content)
    return buffer.getvalue()


def build_pdf(pages, info="", catalog="", trailer="", rotation=0):
    """Return a PDF of `pages`: texts without brackets, or content streams as bytes."""
    kids = " ".join(f"{5 + 2 * index} 0 R" for index in range(len(pages)))
    objects = [
        f"<< /Type /Catalog /Pages 2 0 R {catalog} >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>",
        f"<< {info} >>",
    ]
    for page in pages:
        lines = "".join(f"({line}) Tj T* " for line in page.splitlines())
        stream = (
            page.decode() if isinstance(page, bytes) else f"BT /F 9 Tf 11 TL 40 1900 Td {lines}ET"
        )
        objects += [
            f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 600 2000] /Rotate {rotation} "
            f"/Resources << /Font << /F 3 0 R >> >> /Contents {len(objects) + 2} 0 R >>",
            f"<< /Length {len(stream)} >>\nstream\n{stream}\nendstream",
        ]
    content, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, definition in enumerate(objects, 1):
        table += f"{len(content):010} 00000 n \n"
        content += f"{number} 0 obj\n{definition}\nendobj\n"
    table += f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R /Info 4 0 R {trailer} >>\n"
    return f"{content}{table}startxref\n{len(content)}\n%%EOF\n".encode("cp1252")
