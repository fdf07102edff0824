"""A kind of object that is taken in, whether from a watch or from a file."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from webhook.model.raw import Json, Raw

# Namespace and name.
Key = tuple[str, str]


@dataclass(frozen=True)
class WatchedKind:
    api_version: str
    kind: str
    plural: str
    read: Callable[[Raw], object]
    namespaced: bool = False
    # Set when one object is all that we may read.
    only: Key | None = None
    # Set when only the objects with this label are ours to read.
    label: str = ""
    # Set when the plural and the group do not tell it from another kind.
    alias: str = ""
    # Set when an installation may lack the right to read it, and then does without.
    optional: bool = False

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def resource(self) -> str:
        return self.alias or (f"{self.plural}.{self.group}" if self.group else self.plural)

    @property
    def collection(self) -> str:
        """The path to list and watch, with `query`."""
        return self.path(self.only[0] if self.only else "")

    @property
    def query(self) -> dict[str, str]:
        selectors = {"fieldSelector": self.only and f"metadata.name={self.only[1]}", "labelSelector": self.label}
        return {name: selector for name, selector in selectors.items() if selector}

    @property
    def is_custom(self) -> bool:
        """Whether it is a custom resource, which may be installed later, or never."""
        return "." in self.group and self.group.removesuffix(".k8s.io") not in ("node", "scheduling", "storage")

    def key(self, raw: Raw) -> Key:
        metadata = raw.at("metadata")
        return self.key_of(metadata.text("namespace"), metadata.text("name"))

    def key_of(self, namespace: str, name: str) -> Key:
        return (namespace or "default") if self.namespaced else "", name

    def path(self, namespace: str = "", name: str = "") -> str:
        prefix = f"/apis/{self.api_version}" if self.group else f"/api/{self.api_version}"
        return "/".join(filter(None, (prefix, namespace and f"namespaces/{namespace}", self.plural, name)))


def kind_among(kinds: Iterable[WatchedKind], obj: Json) -> WatchedKind | None:
    """The object's kind, in its own version if there are several."""
    group = str(obj.get("apiVersion") or "").rpartition("/")[0]
    alike = [each for each in kinds if (each.group, each.kind) == (group, obj.get("kind"))]
    alike = [each for each in alike if not each.label or each.label in Raw(obj).at("metadata", "labels").data]
    return min(alike, key=lambda each: each.api_version != obj.get("apiVersion"), default=None)
