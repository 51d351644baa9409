import base64
from xml.etree import ElementTree

import pytest

from agriseg.reports.chart import Axis, Trace, chart_uri


def test_points_lie_at_their_ticks_and_names_stay_text():
    trace = Trace([2, 4], [10, 100], "red", "dots")
    uri = chart_uri([trace], Axis.linear("Day", [0, 5]), Axis.log("Area", [5, 300]), {"<b>&\0": "red"})
    drawing = ElementTree.fromstring(base64.b64decode(uri.partition(",")[2]))
    texts = {text.text: text.attrib for text in drawing.iterfind("{*}text")}
    expected = "".join(f"M{texts[x]['x']} {texts[y]['y']}h0" for x, y in (("2", "10"), ("4", "100")))
    assert drawing.find("{*}path[@class='dots']").get("d") == expected
    assert "<b>&" in texts


@pytest.mark.parametrize("values", [[], [3], [0.21, 0.21 + 1e-16], [1e-7, 3e-7], [45_000, 45_001], [1, 1e9]])
@pytest.mark.parametrize("make", [Axis.linear, Axis.log])
def test_an_axis_holds_its_values_and_has_a_few_distinct_ticks(make, values):
    axis = make("", values)
    assert all(axis.start <= value <= axis.end for value in [*values, *axis.ticks])
    assert 2 <= len(set(axis.ticks.values())) == len(axis.ticks) <= 12
