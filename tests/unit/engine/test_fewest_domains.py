"""The packer against exhaustive search."""

import itertools
import random

import numpy as np
import pytest

from tests.support.builders import BLOCK, HOST, RACK
from webhook.engine.topology import search
from webhook.engine.topology.packing import Space, pack_closest, pack_fullest
from webhook.engine.topology.tree import build_tree
from webhook.model.nodes import Node

LEVELS = (BLOCK, RACK, HOST)


def space_of(rooms):
    """From {(block, rack, host): pods that fit}."""
    tree = build_tree([Node(path[-1], dict(zip(LEVELS, path, strict=True)), {}, {}) for path in rooms], LEVELS)
    room = np.array([rooms[path] for path in tree.paths])
    return Space(tree, room, room, np.zeros_like(room))


def random_rooms(rng, most=11):
    paths = [(f"b{rng.randrange(3)}", f"r{rng.randrange(3)}", f"h{index:04}") for index in range(rng.randint(1, most))]
    return {path: rng.randint(0, 5) for path in paths}


def domains_used(paths):
    return tuple(len({path[:depth] for path in paths}) for depth in (1, 2, 3))


def holds(rooms, paths, slices):
    def inside(prefix):
        if len(prefix) == 3:
            pods = rooms[prefix]
        else:
            pods = sum(map(inside, {path[: len(prefix) + 1] for path in paths if path[: len(prefix)] == prefix}))
        return pods - pods % slices.get(len(prefix), 1)

    return inside(())


def brute_force(rooms, count, required_depth, slices):
    usable = [path for path, room in rooms.items() if room]
    subsets = (each for size in range(1, len(usable) + 1) for each in itertools.combinations(usable, size))
    allowed = (each for each in subsets if len({path[:required_depth] for path in each}) == 1)
    return min((domains_used(each) for each in allowed if holds(rooms, each, slices) >= count), default=None)


def assert_sound(space, packing, count, required_depth, slices):
    assert sum(packing.values()) == count
    assert all(0 < pods <= space.room[leaf] for leaf, pods in packing.items())
    by_rank = [space.tree.paths[leaf] for leaf, pods in packing.items() for _ in range(pods)]
    assert len({path[:required_depth] for path in by_rank}) == 1
    for depth, size in slices.items():
        assert all(len({path[:depth] for path in by_rank[at : at + size]}) == 1 for at in range(0, count, size))


def random_request(rng):
    slices = rng.choice([{}, {}, {}, {3: 2}, {2: 3}, {2: 4, 3: 2}])
    count = rng.randint(1, 14 // max(slices.values(), default=1)) * max(slices.values(), default=1)
    return count, rng.choice([0, 0, 1, 2]), slices


@pytest.mark.parametrize("seed", range(4))
def test_uses_exactly_the_fewest_domains(seed):
    rng, placed = random.Random(seed), 0
    for _ in range(150):
        rooms, request = random_rooms(rng), random_request(rng)
        space = space_of(rooms)
        packing = pack_closest(space, *request)
        found = packing and domains_used([space.tree.paths[leaf] for leaf in packing])
        assert found == brute_force(rooms, *request), (rooms, request)
        if packing:
            assert_sound(space, packing, *request)
            placed += 1
    assert placed > 40


def test_the_greedy_fallback_gives_the_same_verdicts_and_sound_plans(monkeypatch):
    rng = random.Random(7)
    for _ in range(400):
        space, request = space_of(random_rooms(rng, 30)), random_request(rng)
        exact = pack_closest(space, *request)
        with monkeypatch.context() as patch:
            patch.setattr(search, "SEARCH_STEPS", 0)
            greedy = pack_closest(space, *request)
        assert (greedy is None) == (exact is None)
        if greedy:
            assert_sound(space, greedy, *request)


def test_a_large_search_stops_at_its_bound(monkeypatch):
    rng, searches = random.Random(1), []
    original = search.Search.best
    monkeypatch.setattr(search.Search, "best", lambda self, *args: searches.append(self) or original(self, *args))
    space = space_of({(f"b{n // 200}", f"r{n // 10}", f"h{n:04}"): rng.randint(0, 8) for n in range(1000)})
    for count in (60, 400, 3000):
        assert_sound(space, pack_closest(space, count, 0, {}), count, 0, {})
    assert search.SEARCH_STEPS < max(each.steps for each in searches) < 2 * search.SEARCH_STEPS


def hosts(space, packing):
    return {space.tree.names[leaf]: pods for leaf, pods in packing.items()}


@pytest.mark.parametrize(
    ("rooms", "count", "expected"),
    [
        pytest.param({"r1 a": 8, "r1 b": 5, "r1 c": 5}, 10, {"b": 5, "c": 5}, id="keeps a whole node free"),
        pytest.param({"r1 a": 4, "r1 b": 4, "r2 c": 4}, 4, {"c": 4}, id="keeps a whole rack free"),
        pytest.param({"r1 a": 4, "r1 b": 4, "r2 c": 3, "r2 d": 3}, 6, {"c": 3, "d": 3}, id="tightest rack"),
        pytest.param({"r2 a": 4, "r1 b": 4}, 4, {"b": 4}, id="then the first label path"),
    ],
)
def test_ties(rooms, count, expected):
    space = space_of({("b", *path.split()): room for path, room in rooms.items()})
    assert hosts(space, pack_closest(space, count, 0, {})) == expected


def test_racks_of_one_name_in_two_blocks_are_two_racks():
    assert pack_closest(space_of({("b1", "r1", "a"): 2, ("b2", "r1", "b"): 2}), 4, 2, {}) is None


@pytest.mark.parametrize(("count", "expected"), [(3, {"c": 3}), (9, {"a": 3, "b": 2, "c": 4}), (15, None)])
def test_unconstrained_takes_the_fullest(count, expected):
    space = space_of({("b", "r", "a"): 8, ("b", "r", "b"): 2, ("b", "r", "c"): 4})
    packing = pack_fullest(space, count)
    assert (packing and hosts(space, packing)) == expected
