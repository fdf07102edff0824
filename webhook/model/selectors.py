"""Label selectors, node affinity terms, taints and tolerations, with Kubernetes' meanings."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from webhook.model.raw import Json, Raw, quoted

_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")


@dataclass(frozen=True, slots=True)
class Requirement:
    key: str
    operator: str
    values: tuple[str, ...] = ()
    # The same, as a set if they are many.
    _among: Collection[str] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_among", frozenset(self.values) if self.values[8:] else self.values)

    def matches(self, labels: Mapping[str, str]) -> bool:
        value = labels.get(self.key)
        match self.operator:
            case "In":
                return value in self._among
            case "NotIn":
                return value not in self._among
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
        try:
            actual, bound = int(value or ""), int(self.values[0])
        except (ValueError, IndexError):
            return False
        return actual > bound if self.operator == "Gt" else actual < bound


@dataclass(frozen=True, slots=True)
class NodeTerm:
    labels: tuple[Requirement, ...] = ()
    fields: tuple[Requirement, ...] = ()

    def matches(self, name: str, labels: Mapping[str, str]) -> bool:
        # An empty term matches no node.
        return (
            bool(self.labels or self.fields)
            and all(requirement.matches(labels) for requirement in self.labels)
            and all(requirement.matches({"metadata.name": name}) for requirement in self.fields)
        )


# A node must match one of the terms.
NodeAffinity = tuple[NodeTerm, ...]


@dataclass(frozen=True, slots=True)
class Taint:
    key: str
    value: str = ""
    effect: str = "NoSchedule"

    def __str__(self) -> str:
        return f"{self.key}={self.value}:{self.effect}" if self.value else f"{self.key}:{self.effect}"


@dataclass(frozen=True, slots=True)
class Toleration:
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""
    seconds: int | None = None

    def tolerates(self, taint: Taint) -> bool:
        return (
            self.effect in ("", taint.effect)
            and self.key in ("", taint.key)
            and (self.operator == "Exists" or self.value == taint.value)
        )

    def to_json(self) -> Json:
        fields = {"key": self.key, "operator": self.operator, "value": self.value, "effect": self.effect}
        written: Json = {name: value for name, value in fields.items() if value}
        return written if self.seconds is None else {**written, "tolerationSeconds": self.seconds}


def first_untolerated(taints: Iterable[Taint], tolerations: tuple[Toleration, ...]) -> Taint | None:
    for taint in taints:
        if taint.effect != "PreferNoSchedule" and not any(each.tolerates(taint) for each in tolerations):
            return taint
    return None


def has_labels(labels: Mapping[str, str], wanted: Mapping[str, str]) -> bool:
    return wanted.items() <= labels.items()


def read_tolerations(spec: Raw) -> tuple[Toleration, ...]:
    return tuple(
        Toleration(
            each.text("key"),
            each.text("operator") or "Equal",
            each.text("value"),
            each.text("effect"),
            each.integer("tolerationSeconds"),
        )
        for each in spec.each("tolerations")
    )


def read_node_affinity(selector: Raw) -> NodeAffinity:
    """Terms that each only list values of one key become one, since a list of hosts is often written so."""
    terms, listed = [], dict[tuple[bool, str], list[str]]()
    for term in map(read_node_term, selector.each("nodeSelectorTerms")):
        match (*term.labels, *term.fields):
            case [Requirement(key, "In", values)]:
                listed.setdefault((bool(term.fields), key), []).extend(values)
            case _:
                terms.append(term)
    for (is_field, key), each in listed.items():
        requirements = (Requirement(key, "In", tuple(each)),)
        terms.append(NodeTerm(fields=requirements) if is_field else NodeTerm(requirements))
    return tuple(terms)


def read_node_term(term: Raw) -> NodeTerm:
    return NodeTerm(_requirements(term, "matchExpressions"), _requirements(term, "matchFields"))


def read_label_selector(parent: Raw, key: str) -> tuple[Requirement, ...] | None:
    """None when it is absent, which is not the same as empty."""
    if parent.data.get(key) is None:
        return None
    selector = parent.at(key)
    equal = (Requirement(name, "In", (value,)) for name, value in selector.text_map("matchLabels").items())
    return (*equal, *_requirements(selector, "matchExpressions"))


def _requirements(term: Raw, key: str) -> tuple[Requirement, ...]:
    requirements = []
    for each in term.each(key):
        operator = each.text("operator")
        if operator not in _OPERATORS:
            raise each.error("operator", f"{quoted(operator)} is not one of {', '.join(_OPERATORS)}")
        requirements.append(Requirement(each.text("key"), operator, each.texts("values")))
    return tuple(requirements)
