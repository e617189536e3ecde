"""XML, without the entities by which a small file can grow beyond any limit."""

from typing import IO
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser, parse

from accom_bayes.errors import InputError


class _Builder(TreeBuilder):
    def doctype(self, *_: object) -> None:
        raise ParseError("it has a DOCTYPE, which this format never needs")


def parse_xml(stream: IO[bytes], name: str) -> Element:
    try:
        return parse(stream, XMLParser(target=_Builder())).getroot()
    except (ParseError, LookupError, ValueError) as error:
        raise InputError(f"{name} is not readable XML ({error}). Save it again.") from None
