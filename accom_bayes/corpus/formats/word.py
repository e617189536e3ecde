"""Word documents, as the text that they show."""

import io
import zipfile
import zlib
from dataclasses import replace
from functools import partial
from xml.etree.ElementTree import Element

from accom_bayes.corpus.files import File, check_unpacked
from accom_bayes.corpus.formats.markup import parse_xml
from accom_bayes.errors import InputError

_BREAKS = {"br": "\n", "cr": "\n", "tab": "\t", "noBreakHyphen": "-"}
_UNSEEN = ("pPr", "del", "moveFrom", "drawing", "pict", "AlternateContent")


def as_text(file: File) -> File:
    """A line for each paragraph, and for each row of a table, whose cells are parted by tabs."""
    try:
        with file.seekable() as stream, zipfile.ZipFile(stream) as archive:
            member = archive.getinfo("word/document.xml")
            check_unpacked(file.name, file.size, member.file_size)
            text = _shown(parse_xml(archive.open(member), file.name)).encode()
    except (zipfile.BadZipFile, KeyError, OSError, EOFError, RuntimeError, zlib.error) as error:
        raise InputError(
            f"{file.name} is not a readable .docx document ({error}). Save it again."
        ) from None
    inner = file.plain.with_suffix(".txt")
    return replace(file, inner=inner, opener=partial(io.BytesIO, text), encoding="utf-8")


def _shown(element: Element) -> str:
    tag = element.tag.rpartition("}")[2]
    if tag == "t":
        return element.text or ""
    if tag in _BREAKS or tag in _UNSEEN:
        return _BREAKS.get(tag, "")
    text = "".join(map(_shown, element))
    if tag == "tc":
        return " ".join(text.split()) + "\t"
    return text.removesuffix("\t") + "\n" if tag in ("p", "tr") else text
