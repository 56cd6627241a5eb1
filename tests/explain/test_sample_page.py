"""The page of ``chainrule explain``: one sample of a user's data, in the user's terms."""

import csv
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from msgspec import structs
from PIL import Image
from support.pages import as_shown, number

import chainrule as cr
from chainrule.cli import main
from chainrule.data.encoding.targets import Quantities

pytestmark = pytest.mark.sampled(every=2)

LONG = "distance_to_the_nearest_station_in_metres"
TOWNS = ["Aberystwyth", "Llandudno", "Machynlleth"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A table and images, with a model of ``rent``, one of ``kind`` and one of the images."""
    root, rng = tmp_path_factory.mktemp("private_folder"), np.random.default_rng(0)
    distance, town = rng.integers(100, 900, 150), np.arange(150) % 3
    table = pd.DataFrame({LONG: distance, "town": np.array(TOWNS)[town]})
    table["email"] = [f"tenant{n}@example.org" if n % 4 else "" for n in range(150)]
    table.assign(rent=25_000 - 9 * distance + 700 * town).to_csv(root / "rent.csv", index=False)
    kind = np.where(distance + rng.normal(0, 150, 150) > 700, "far", "near")
    table.assign(kind=kind).to_csv(root / "kind.csv", index=False)
    table.to_csv(root / "new.csv", index=False)
    for n in range(40):
        path = root / "images" / ("dark", "light")[n % 2] / f"{n:02}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(0, (120, 250)[n % 2], (8, 8), np.uint8)).save(path)
    for name in ("rent", "kind", "images"):
        data = [root / name] if name == "images" else [root / f"{name}.csv", "--target", name]
        run(
            "train",
            *data,
            "--layers",
            "linear",
            "--epochs",
            4,
            "--out",
            root / f"{name}.safetensors",
        )
    return root


def run(*words):
    assert not main([str(word) for word in words])


def explained(folder, model, data, sample=1):
    """The page, and the sample's line in what ``predict`` writes."""
    given = folder / f"{model}.safetensors", folder / data
    run("explain", *given, "--sample", sample, "--out", folder / "page.html")
    run("predict", *given, "--out", folder / "predictions.csv")
    lines = (folder / "predictions.csv").read_text(encoding="utf-8").splitlines()
    return (folder / "page.html").read_text(encoding="utf-8"), list(csv.DictReader(lines))[sample]


def fact(page, name):
    return page.text_content(f".fact.{name} b")


def test_a_regressions_heading_and_bars_are_in_the_targets_units(visit, folder):
    html, predicted = explained(folder, "rent", "rent.csv")
    page, prediction = visit(html), float(predicted["prediction"])
    assert number(fact(page, "prediction")) == round(prediction)
    assert number(fact(page, "target")) == pd.read_csv(folder / "rent.csv").rent[1]
    here, usual = map(number, re.findall(r"\d{5}", page.text_content('[data-figure="why"] p')))
    bars = [number(text) for text in page.locator(".contributions .number").all_text_contents()]
    assert here == round(prediction)
    assert sum(bars) == pytest.approx(here - usual, abs=1 + 0.02 * np.abs(bars).sum())

    page.get_by_role("button", name="Take the step").click()
    target = number(fact(page, "target"))
    assert abs(number(fact(page, "now")) - target) < abs(prediction - target)
    assert number(fact(page, "prediction")) == round(prediction)


def test_several_targets_are_named_and_held_at_zero_as_predict_holds_them(visit, folder):
    model = cr.load(folder / "rent.safetensors")
    net = cr.Network([cr.Dense(2)], model.network.input_shape)
    net.parameters.update({"W1": 0 * net.parameters["W1"], "b1": [-9, 1]})
    target = Quantities(
        "rent", (10.0, 20.0), (2.0, 3.0), further=("deposit",), never_negative=(True, True)
    )
    replace(model, network=net, target=target).save(folder / "two.safetensors")
    html, predicted = explained(folder, "two", "new.csv")
    assert [float(value) for value in predicted.values()] == [0, 23]
    assert fact(visit(html), "prediction") == "rent 0, deposit 23"


@pytest.mark.parametrize(("model", "data"), [("kind", "kind.csv"), ("images", "images")])
def test_a_classifiers_heading_is_what_predict_says(visit, folder, model, data):
    html, predicted = explained(folder, model, data)
    page, label = visit(html), predicted["prediction"]
    truth = "dark" if model == "images" else pd.read_csv(folder / data).kind[1]
    assert fact(page, "prediction") == f"{label} ({float(predicted[f'probability_{label}']):.3f})"
    assert fact(page, "target") == truth
    assert "private_folder" not in html


def test_the_heading_and_the_reasons_follow_a_decision_threshold(visit, folder):
    model = cr.load(folder / "kind.safetensors")
    shares = model.predict_proba(folder / "kind.csv")[:, 0]
    sample = int(shares.argmin())
    model.target = structs.replace(model.target, threshold=float(shares[sample]) / 2)
    model.save(folder / "wary.safetensors")
    html, predicted = explained(folder, "wary", "kind.csv", sample)
    page = visit(html)
    assert predicted["prediction"] == "far" and shares[sample] < 0.5
    assert fact(page, "prediction") == f"far ({shares[sample]:.3f})"
    assert "the score of far" in page.text_content('[data-figure="why"]')


def test_a_saved_network_with_a_class_at_each_position_needs_no_target(visit, folder):
    cr.Network([cr.Softmax()], (3, 2)).save(folder / "positions.safetensors")
    np.savez(folder / "signals.npz", x=[[[0.0, 3], [3, 0], [1, 2]]] * 2)
    page = visit(explained(folder, "positions", "signals.npz")[0])
    assert fact(page, "prediction") == "3 positions: class 1, class 0, class 1"
    assert fact(page, "target") == "none"


def test_a_row_is_shown_by_its_own_values_and_whole_names_and_no_other_rows(visit, folder):
    html, _ = explained(folder, "rent", "rent.csv")
    page = visit(html)
    own = {f"{LONG} = {pd.read_csv(folder / 'rent.csv')[LONG][1]}", "town = Llandudno"}
    assert sorted(page.locator(".contributions .label").all_text_contents()) == sorted(
        [*own, "email = present"]
    )
    assert own <= set(page.locator(".neurons .label").all_text_contents())
    assert own <= set(page.locator(".terms .meaning").all_text_contents())
    page.click('.neurons[data-tensor="X"] [data-at="0"]')
    assert page.text_content(".element .meaning") in own
    assert [town for town in TOWNS if town in html] == ["Llandudno"]
    assert "private_folder" not in html and "example.org" not in html


@pytest.mark.parametrize(
    ("model", "data"), [("rent", "new.csv"), ("kind", "new.csv"), ("images", "images/dark")]
)
def test_a_sample_with_no_label_is_said_to_have_none(visit, folder, model, data):
    page = visit(explained(folder, model, data)[0])
    assert fact(page, "target") == "none"
    assert "against" in page.text_content(".fact.loss small")


def test_a_label_that_the_model_lacks_is_shown_as_such(visit, folder):
    (folder / "odd.csv").write_text(f"{LONG},town,email,kind\n300,,,middling\n", encoding="utf-8")
    page = visit(explained(folder, "kind", "odd.csv", sample=0)[0])
    assert fact(page, "target") == "middling (not a class of the model)"


def test_the_page_works_in_firefox(firefox, folder):
    _, predicted = explained(folder, "rent", "rent.csv")
    firefox.open(folder / "page.html")
    assert number(firefox.text(".fact.prediction b")) == round(float(predicted["prediction"]))

    model = cr.load(folder / "rent.safetensors")
    rent = pd.read_csv(folder / "rent.csv").rent.to_numpy()[1:2, None]
    trace = model.network.trace(model.encode(folder / "rent.csv")[1:2], model.for_network(rent))
    firefox.click('.neurons[data-tensor="Z1"] [data-at="0"]')
    assert number(firefox.text(".element .result")) == as_shown(trace.values["Z1"][0, 0])
    firefox.type("b")
    assert number(firefox.text(".element .result")) == as_shown(trace.gradients["Z1"][0, 0])
    firefox.click('[data-action="descend"]')
    assert number(firefox.text(".fact.loss b")) == as_shown(trace.loss_after_step())


def test_an_ensembles_page_draws_one_member_and_its_bars_add_up_to_the_whole(visit, folder):
    files = {"out": folder / "whole.safetensors", "verbose": False}
    cr.train(folder / "rent.csv", "rent", epochs=10, weight_decay=0.1, **files)
    html, predicted = explained(folder, "whole", "rent.csv")
    page = visit(html)
    assert fact(page, "member") == "one member of the ensemble"
    here, usual = map(number, re.findall(r"\d{5}", page.text_content('[data-figure="why"] p')))
    bars = [number(text) for text in page.locator(".contributions .number").all_text_contents()]
    assert here == pytest.approx(float(predicted["prediction"]), abs=0.51)
    assert sum(bars) == pytest.approx(here - usual, abs=1 + 0.01 * np.abs(bars).sum())
