"""An adapter whose reader and CEL both follow from a description by paths."""

from collections.abc import Iterable, Iterator

from webhook.model.raw import Raw
from webhook.policy.kinds import DeclaredKind, PodSetPaths
from webhook.workloads.adapter import Adapter, Template, has_condition, read_count, read_rank


class DescribedAdapter(Adapter):
    def __init__(self, described: DeclaredKind) -> None:
        self.described = described
        self.api_version, self.kind, self.plural = described.api_version, described.kind, described.plural
        self.suspend_path = steps(described.suspend) or None
        self.volcano_queue_path = steps(described.volcano_queue) or None
        self.cel_templates = " + ".join(map(self._cel_templates, described.pod_sets))
        self.cel_growth = " || ".join(map(self._cel_growth, described.pod_sets))

    def templates(self, raw: Raw) -> list[Template]:
        found = []
        for paths in self.described.pod_sets:
            for name, item in _items(raw, paths):
                *above, key = steps(paths.count) or ("",)
                count = read_count(item.at(*above), key) if key else None
                count = self.default_count(paths, name) if count is None else count
                found.append(Template(name.lower(), count, item.at(*steps(paths.template)), item))
        return found

    def default_count(self, paths: PodSetPaths, name: str) -> int:
        return paths.default_count

    def cel_default_count(self, paths: PodSetPaths) -> str:
        """The same in CEL, where `r` is a map's key."""
        return str(paths.default_count)

    def cel_map(self, paths: PodSetPaths) -> str:
        """The steps from the object to its map of pod sets."""
        return _cel(paths.map)

    def finished(self, raw: Raw) -> bool:
        ending = self.described.finished
        return has_condition(raw, ending.conditions) or (bool(ending.path) and _text(raw, ending.path) in ending.values)

    def pod_set_of(self, pod: Raw, names: tuple[str, ...] = ()) -> str:
        own = pod.at("metadata", "labels").text(self.described.pod_set_label or "").lower()
        return own if own in names else super().pod_set_of(pod, names)

    def rank(self, pod: Raw, count: int, step: int = 1) -> int | None:
        return read_rank(pod.at("metadata", "labels").text(self.described.rank_label or ""))

    def priority_class(self, raw: Raw, template: Template) -> str:
        return _text(raw, self.described.priority_class) or super().priority_class(raw, template)

    def _cel_templates(self, paths: PodSetPaths) -> str:
        template = f"{_cel(paths.template)}.orValue({{}})"
        if paths.map:
            items = f"{{0}}{self.cel_map(paths)}.orValue({{}})"
            return f"{items}.map(r, {items}[r]{template})"
        return f"{{0}}{_cel(paths.list)}.orValue([]).map(i, i{template})" if paths.list else f"[{{0}}{template}]"

    def _cel_growth(self, paths: PodSetPaths) -> str:
        count = f"{_cel(paths.count)}.orValue({self.cel_default_count(paths)})"

        def more(new: str, old: str) -> str:
            return f"{new}{count} > {old}{count}" if paths.count else "false"

        if paths.map:
            new, old = (f"{each}{self.cel_map(paths)}.orValue({{}})" for each in ("object", "oldObject"))
            return f"{new}.exists(r, !(r in {old}) || {more(f'{new}[r]', f'{old}[r]')})"
        if paths.list:
            new, old = (f"{each}{_cel(paths.list)}.orValue([])" for each in ("object", "oldObject"))
            name = f"{_cel(paths.name_path)}.orValue('')"
            return f"{new}.exists(n, !{old}.exists(o, o{name} == n{name} && !({more('n', 'o')})))"
        if paths.count:
            return more("object", "oldObject")
        return f"object{_cel(paths.template)}.hasValue() && !oldObject{_cel(paths.template)}.hasValue()"


class DeclaredAdapter(DescribedAdapter):
    """One from the policy's `kinds`. Nothing is known of its operator, so this assumes the least."""

    frozen_once_stored = True
    resizes_unseen = True

    @property
    def resource(self) -> str:
        """kubectl takes this form too, and it still tells the kind once the policy has dropped it."""
        return f"{self.kind}.{self.group}"


def steps(path: str | None) -> tuple[str, ...]:
    return tuple(path.split(".")) if path else ()


def _text(raw: Raw, path: str | None) -> str:
    return raw.at(*steps(path)[:-1]).text(steps(path)[-1]) if path else ""


def _items(raw: Raw, paths: PodSetPaths) -> Iterator[tuple[str, Raw]]:
    if paths.map:
        items = raw.at(*steps(paths.map))
        # Sorted, as the API server stores them.
        yield from ((str(key), items.at(key)) for key in sorted(items.data, key=str))
    elif paths.list:
        *above, key = steps(paths.list)
        yield from ((_text(each, paths.name_path), each) for each in raw.at(*above).each(key))
    elif raw.at(*steps(paths.template)):
        yield paths.name, raw


def cel_path(path: Iterable[str]) -> str:
    return "".join(f"[?'{each}']" for each in path)


def _cel(path: str | None) -> str:
    return cel_path(steps(path))
