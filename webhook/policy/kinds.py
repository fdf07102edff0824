"""A job kind, described by the paths of its fields. docs/job-kinds.md has the form."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from webhook.policy.schema import LabelKey, Name, Section, matching

# They become part of CEL expressions and of URLs.
_STEP = "[A-Za-z_][-A-Za-z0-9_]{0,62}"
FieldPath = Annotated[str, matching(rf"{_STEP}([.]{_STEP}){{0,9}}", "a path such as spec.runPolicy.suspend")]
ApiVersion = Annotated[
    str, matching(r"[-a-z0-9]{1,63}([.][-a-z0-9]{1,63}){1,9}/[a-z0-9]{1,63}", "a custom resource's group/version")
]
KindName = Annotated[str, matching("[A-Z][A-Za-z0-9]{0,62}", "a kind such as AscendJob")]
Count = Annotated[int, Field(ge=0, lt=2**31)]


class PodSetPaths(Section):
    # Where several pod sets are. The other paths then start at each item.
    list: FieldPath | None = None
    map: FieldPath | None = None
    name_path: FieldPath | None = None
    # For a single pod set.
    name: Name = "main"
    template: FieldPath
    count: FieldPath | None = None
    default_count: Count = 1

    @model_validator(mode="after")
    def _has_one_source_of_names(self) -> Self:
        if self.list and self.map:
            raise ValueError("list and map exclude each other; keep one")
        if bool(self.list) != bool(self.name_path):
            raise ValueError("list and namePath go together: set both, or neither")
        if (self.list or self.map) and "name" in self.model_fields_set:
            raise ValueError("name is for a single pod set; those of a list or a map have their own names")
        return self


class Ending(Section):
    # Types among status.conditions; or a field, and its values.
    conditions: tuple[str, ...] = ()
    path: FieldPath | None = None
    values: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _has_both(self) -> Self:
        if bool(self.path) != bool(self.values):
            raise ValueError("path and values go together: set both, or neither")
        return self


class DeclaredKind(Section):
    api_version: ApiVersion
    kind: KindName
    plural: Name
    pod_sets: tuple[PodSetPaths, ...] = Field(min_length=1, max_length=8)
    suspend: FieldPath | None = None
    finished: Ending = Field(default_factory=Ending)
    pod_set_label: LabelKey | None = None
    rank_label: LabelKey | None = None
    priority_class: FieldPath | None = None
    volcano_queue: FieldPath | None = None

    @property
    def group(self) -> str:
        return self.api_version.partition("/")[0]


def each_once(kinds: tuple[DeclaredKind, ...]) -> tuple[DeclaredKind, ...]:
    for at, each in enumerate(kinds):
        if any(one.group == each.group and (one.kind == each.kind or one.plural == each.plural) for one in kinds[:at]):
            raise ValueError(f"{each.kind} of {each.group} is described twice; one version stands for all")
    return kinds
