"""JSON that the decoder takes badly, at each place where others' text comes in."""

import json

import pytest

from webhook.admission.review import BadReview, parse_review
from webhook.kube import journal
from webhook.kube.pages import read_page
from webhook.model import keys
from webhook.model import stamp as stamps
from webhook.model.json_text import BadJson, read_json
from webhook.model.raw import Malformed, Raw
from webhook.plugins.ascend.devices import read_switch_map
from webhook.workloads.topology import _slice_layers

DEEP = "[" * 1_000_000 + "]" * 1_000_000
UNREADABLE = {
    "deep": DEEP,
    "half a character": '"\ud800"',
    "half an escaped character": '"\\ud800"',
    "endless integer": "9" * 5000,
    "endless float": "1e999",
}


@pytest.mark.parametrize("name", UNREADABLE)
def test_each_reader_gives_its_own_error(name):
    text = UNREADABLE[name]
    with pytest.raises(BadJson):
        read_json(text)
    with pytest.raises(BadReview, match="not JSON"):
        parse_review(text.encode(errors="surrogatepass"))
    with pytest.raises(Malformed, match="tor_info: is not JSON"):
        read_switch_map(Raw({"data": {"tor_info": text}}))
    with pytest.raises(Malformed, match="expected JSON like"):
        _slice_layers(Raw({keys.SLICE_CONSTRAINTS: text}))
    assert stamps.decode(f'{{"v":1,"state":"admitted","since":{text}}}') is None


def test_depth_is_an_error_also_in_what_is_passed_over():
    with pytest.raises(ValueError, match="nested too deeply"):
        journal.decode(f'{{"v":1,"later":{DEEP}}}', now=0)
    with pytest.raises(BadJson, match="nested too deeply"):
        read_page(f'{{"metadata":{{"resourceVersion":"1"}},"items":[{DEEP}]}}'.encode())


def test_a_time_that_no_float_holds_is_no_stamp():
    assert stamps.decode(f'{{"v":1,"state":"waiting","since":{10**400}}}') is None


@pytest.mark.parametrize("wrap", [lambda inner: [0, inner], lambda inner: {"a": "[{", "b": inner}])
def test_a_review_may_have_255_levels_and_no_more(wrap):
    def review(levels):
        value = 1
        for _ in range(levels - 4):
            value = wrap(value)
        request = {"uid": "u", "operation": "CREATE", "object": {"spec": value}}
        return json.dumps({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}).encode()

    assert parse_review(review(255)).uid == "u"
    with pytest.raises(BadReview, match="more than 255 levels") as raised:
        parse_review(review(256))
    assert raised.value.uid == "u"
