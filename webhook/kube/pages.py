"""A page of a list, with its objects left unparsed: a relist finds nearly all of them unchanged."""

from collections.abc import Iterator

import msgspec

from webhook.model.json_text import read_json


class Metadata(msgspec.Struct, rename="camel"):
    resource_version: str
    name: str = ""
    namespace: str = ""
    # The token for the next page.
    more: str | None = msgspec.field(default=None, name="continue")


class _Item(msgspec.Struct):
    metadata: Metadata


class Page(msgspec.Struct):
    metadata: Metadata
    items: list[msgspec.Raw] | None = None

    def objects(self) -> Iterator[tuple[Metadata, memoryview]]:
        """Each with its JSON."""
        return ((read_json(each, _ITEM).metadata, memoryview(each)) for each in self.items or ())


_PAGE = msgspec.json.Decoder(Page)
_ITEM = msgspec.json.Decoder(_Item)


def read_page(text: bytes) -> Page:
    page: Page = read_json(text, _PAGE)
    return page
