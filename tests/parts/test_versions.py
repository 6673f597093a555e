"""A part whose output changes must raise its version, or caches would serve the old output.

To record again: python tests/parts/test_versions.py
"""

import json
import sys
from dataclasses import astuple
from functools import partial
from pathlib import Path
from typing import get_args

import numpy as np
import pytest

from bowdist.blocks import side_by_side
from bowdist.classify.classifier import Classification
from bowdist.classify.familiarity import Familiarity, sketch
from bowdist.classify.feature_maps import fit_map
from bowdist.classify.kernels import KernelName
from bowdist.classify.primal import Coordinates
from bowdist.classify.rules import RULES
from bowdist.classify.validation import hold_out
from bowdist.codebook.basis import Basis, scatter
from bowdist.codebook.em import Em
from bowdist.codebook.incremental import BATCHES
from bowdist.codebook.kmeans import Centres, choose_guides, fit_centres
from bowdist.codebook.learned import Bag, Codebook
from bowdist.codebook.mixture import Gaussians, Mixture
from bowdist.codebook.spec import CodebookSpec
from bowdist.encoding import residuals
from bowdist.encoding.base import Encoding, Evidence
from bowdist.encoding.encoder import Encoder
from bowdist.encoding.weighting import PatchWeights, Weighting
from bowdist.features.cues import CUES
from bowdist.features.cues.tokens import TOKENS
from bowdist.features.feature_set import FeatureSet, Picture
from bowdist.features.inference import OnnxGraph
from bowdist.features.scaling import resize, to_gray
from bowdist.features.sets.local import Detector, Features
from bowdist.features.sets.network import Network
from bowdist.networks.graph import Graph
from bowdist.recipes.recipe import Recipe
from bowdist.reduction.base import Reduction
from bowdist.reduction.ditc import Ditc
from bowdist.reduction.mining import Mining
from bowdist.reduction.pca import Pca
from bowdist.search import thumbnails
from bowdist.search.hamming import BITS, HammingEmbedder

RECORD = Path(__file__).with_name("versions.json")
# Each projection may move by this share of its array's length. Another CPU may round a few bytes
# the other way, or stop a solver a step sooner.
TOLERANCE = 0.005
LABELS = np.arange(60) % 3
KERNELS = get_args(KernelName.__value__)


def integers(high, *shape):
    return np.random.RandomState(0).randint(high, size=shape).astype(np.uint8)


def picture():
    return resize(integers(256, 9, 12, 3) // 2 + 60, 83, 62)


def descriptors():
    """Six blobs that overlap a little, and the blob of each row."""
    blobs = np.arange(600) % 6
    return integers(70, 6, 12)[blobs] + integers(40, 600, 12), blobs


def histograms():
    rates = 1 + np.array([0.9, 0.6])[:, None, None] * (np.arange(30) % 3 == LABELS[:, None])
    return list(np.sqrt(np.random.RandomState(0).gamma(rates)).astype(np.float32))


# Each of these returns the versions that answer for a part's output, and the output's arrays.


def cue(name):
    it = CUES[name]
    rows = it.describe(picture() if it.needs_color else to_gray(picture()), 2)
    return [it.version], [rows, *astuple(it.symmetry)]


def feature_set(kind, **settings):
    it = FeatureSet.kinds[kind](**settings)
    (patches,) = it.describe([Picture(picture())], {"sift": CUES["sift"]})
    return [it.version, CUES["sift"].version], list(patches.arrays().values())


def network():
    """With a graph that gives the mean colors of 4 by 4 cells."""
    graph, it = Graph(32), Network(model="own.onnx", side=32)
    file = graph.finish(graph("AveragePool", graph.input, kernel_shape=[8, 8], strides=[8, 8]))
    cues = {name: CUES[name] for name in (TOKENS, "hue")}
    (patches,) = it.describe([Picture(picture())], cues, OnnxGraph(np.frombuffer(file, np.uint8)))
    return [it.version, *(own.version for own in cues.values())], list(patches.arrays().values())


def hamming():
    features = Features(detector="hessian", most_keypoints=40, detect_at=100, spread=True)
    projection = integers(23, 128, BITS).astype(np.int8) - 11
    it = HammingEmbedder(features, integers(40, 50, 128), projection, 1)
    outputs = [
        [own[name] for name in ("word", "x", "y", "size", "angle")]
        + [np.bitwise_count(own["signature"])]
        for own in it.embed(Picture(picture()))
    ]
    return [it.version, features.version, it.dependencies()], outputs


def codebook(learner):
    (rows, blobs), random = descriptors(), np.random.default_rng(0)
    if learner == "forest":
        outputs = [CodebookSpec(cues={"sift": 1}, trees=2, words=8).fit(rows, blobs, 0).words(rows)]
    elif learner == "k-means":
        outputs = [fit_centres(rows, 12, random).centres]
    elif learner == "shortlists":
        guides, exact = choose_guides(rows[:400], 400, 0), Centres(rows[:400])
        outputs = [
            guides,
            exact.shortlisted(guides, exact.meetings(guides, rows), 0.99).shortlists.listed,
        ]
    else:
        state = Em(Basis.of_scatter(scatter(rows), 4), rows[:6], learner == "vlad", random)
        while not state.has_converged:
            for batch in range(BATCHES):
                state.step(batch, [state.model.total(rows[batch::BATCHES])])
        priors, means, variances, _ = astuple(state.model.mixture)
        outputs = [priors, abs(means), variances]  # LAPACK chooses each axis's sign.
    return [CodebookSpec.version], outputs


def joined(align):
    spec = CodebookSpec(cues={"sift": 1, "color-moments": 2}, align=align)
    (patches,) = Features().describe([Picture(picture())], {it: CUES[it] for it in spec.cues})
    versions = [spec.version, Features.version, *spec.dependencies().values()]
    return versions, [spec.join(patches)]


def encoding(kind, residuals=None, **settings):
    it, (rows, _) = Encoding.kinds[kind](**settings), descriptors()
    spec, quantiser = (
        CodebookSpec(cues={"sift": 1}, words=8, residuals=residuals),
        Centres(rows[:8]),
    )
    if residuals:
        basis = Basis(4096 * np.eye(12, 4, dtype="f4"), np.zeros(4, "f4"))
        mixture = Mixture(np.arange(1, 9) / 36, rows[:8, :4] + 0.25, 99.0 + integers(99, 8, 4))
        quantiser = Gaussians(basis, mixture, residuals == "vlad")
    evidence = Evidence(np.random.RandomState(0).gamma(0.5, size=(60, 10)), LABELS)
    pooling = it.pooling(Codebook(spec, quantiser), it.membership(evidence))
    words = {"feature": quantiser.words(rows), "color": integers(10, 600, 1).astype("u2")}
    bag = Bag(integers((256, 256, 2, 256, 8), 600, 5), words, {"feature": rows})
    encoder = Encoder(it, {"main": PatchWeights(2.0, 0.3, (1.0, 2.0))}, (pooling,))
    return [it.version, pooling.version, Weighting.version], encoder.encode([{"main": bag}])


def weighting():
    it = Weighting(centre=3, size_power=1.5)
    (by_set,) = it.candidates({"main": Features(patch_sizes=(16, 24), segment=True)})
    return [it.version], [by_set["main"](integers((256, 256, 2, 256, 8), 200, 5))]


def ditc():
    table = np.random.RandomState(0).gamma(0.5, size=(80, 4)).astype("f4")
    clustering = Ditc(size=6).cluster(table)
    return [Ditc.version], [clustering.clusters, clustering.losses]


def pca():
    _, (projected, _) = Pca(size=3).fit(histograms(), 1, np.arange(60) < 45)
    return [Pca.version], [projected @ projected.T]


def mining():
    _, blocks = Mining(subsets=10, groups=2).fit(histograms(), LABELS, np.arange(60) < 45, 0)
    return [Mining.version], [side_by_side(blocks[2:])]


def classifier(**settings):
    it, blocks = Classification(**settings), histograms()
    training, order = [rows[:45] for rows in blocks], np.arange(45)
    held_out = [(mask, training) for mask in hold_out(LABELS[:45], order, order)]
    fitted = it.fit(training, LABELS[:45], order, held_out)
    scores = fitted.score([rows[45:] for rows in blocks])
    return [it.version, RULES[it.rule].version], [scores, fitted.choice.weights]


def familiarity():
    sketches = sketch(blocks := histograms())
    it = Familiarity.fit([0, 1], sketches[:45], np.arange(45))
    return [Classification.version], [sketches, it([rows[45:] for rows in blocks])]


def primal(kernel):
    feature_map = fit_map(kernel, rows := histograms()[0])
    features = feature_map.expand(feature_map.pack(rows))
    coordinates = Coordinates.fit(features, [feature_map.scales], [1])
    point = coordinates.solve(
        lambda planes: planes.add_up([(features, LABELS)]), 1, coordinates.start(3)
    )
    normals, intercepts = coordinates.hyperplanes(point)
    return [Classification.version], [features @ normals.T + intercepts]


def built_in(base):
    """Other tests may have registered kinds of their own."""
    return {name: it for name, it in base.kinds.items() if it.__module__.startswith("bowdist.")}


def cases(run, key, values, *arguments):
    label = " ".join([run.__name__, *arguments])
    return {f"{label} {key}={it}": partial(run, *arguments, **{key: it}) for it in values}


REDUCTIONS = {"ditc": ditc, "pca": pca}
PARTS = {
    **cases(cue, "name", sorted(CUES.keys() - {TOKENS})),
    "thumbnails": lambda: (
        [thumbnails.VERSION],
        list(thumbnails.summarise([thumbnails.Miniature.of(picture())])),
    ),
    "familiarity": familiarity,
    **cases(classifier, "relevance", [0.5]),
    **cases(feature_set, "kind", sorted(built_in(FeatureSet).keys() - {"network"})),
    "network": network,
    **cases(feature_set, "contrast", ["stretch", "clahe"], "patches"),
    **cases(feature_set, "detector", get_args(Detector)[1:], "patches"),
    "hamming": hamming,
    "feature_set patches segmented": partial(
        feature_set, "patches", segment=True, frame=True, patch_sizes=(16, 30), relative_to=80
    ),
    **cases(codebook, "learner", ["k-means", "shortlists", "fisher", "vlad", "forest"]),
    **cases(joined, "align", [None, "gradient", "centre"]),
    **cases(encoding, "kind", built_in(Encoding)),
    **cases(encoding, "objective", ["intersection"], "color-level"),
    **cases(encoding, "residuals", ["fisher", "vlad"], "pyramid"),
    **{run.__name__: run for run in (weighting, mining, *REDUCTIONS.values())},
    **cases(classifier, "rule", RULES),
    **cases(classifier, "kernel", KERNELS),
    **cases(classifier, "fusion", get_args(Classification.model_fields["fusion"].annotation)),
    **cases(primal, "kernel", KERNELS),
}


def summarise(name):
    """For each array of a part's output: its size, its length and eight random projections."""
    versions, arrays = PARTS[name]()
    rows = []
    for values in (np.asarray(it, float).ravel() for it in arrays):
        projections = np.random.RandomState(0).standard_normal((8, values.size)) @ values
        figures = np.linalg.norm(values), *projections
        rows.append([values.size, *(float(f"{it:.5g}") for it in figures)])
    return {"versions": versions, "output": rows}


def has_moved(old, new):
    return [it[0] for it in old["output"]] != [it[0] for it in new["output"]] or not all(
        np.allclose(before, after, rtol=0, atol=TOLERANCE * before[1])
        for before, after in zip(old["output"], new["output"], strict=True)
    )


def defaults():
    """The default of every setting, by `class.setting`."""
    classes = [Recipe, CodebookSpec, Weighting, Mining, Classification]
    classes += [it for base in (FeatureSet, Encoding, Reduction) for it in built_in(base).values()]
    found = {
        f"{kind.__name__}.{key}": field.default
        for kind in classes
        for key, field in kind.model_fields.items()
        if not field.is_required()
    }
    return json.loads(json.dumps(found, default=lambda it: type(it).__name__))


def check_output(name, old, new):
    is_unversioned = old and old["versions"] == new["versions"] and has_moved(old, new)
    assert not is_unversioned, f"the output of {name!r} has changed: raise the version"


def check_defaults(old):
    changed = [key for key, it in defaults().items() if old.get(key, it) != it]
    assert not changed, f"stored models rely on the defaults of {changed}: add a setting instead"


def check_part(name, path=RECORD):
    old, new = json.loads(path.read_text())["parts"].get(name), summarise(name)
    check_output(name, old, new)
    assert old, f"{name!r} has no record: record again"
    assert old["versions"] == new["versions"], f"{name!r} has a new version: record again"


def record(path=RECORD):
    old, parts = json.loads(path.read_text()), {}
    check_defaults(old["defaults"])
    for name in PARTS:
        before, new = old["parts"].get(name), summarise(name)
        check_output(name, before, new)
        # Keeping the old figures stops small changes from adding up unseen.
        parts[name] = before if before and before["versions"] == new["versions"] else new
    tables = (
        ",\n".join(f"  {json.dumps(key)}: {json.dumps(table[key])}" for key in sorted(table))
        for table in (defaults(), parts)
    )
    path.write_text('{{"defaults": {{\n{}\n}}, "parts": {{\n{}\n}}}}\n'.format(*tables))


@pytest.mark.parametrize("name", PARTS)
def test_a_parts_output_changes_only_with_its_version(name):
    check_part(name)


def test_every_reduction_and_kind_of_codebook_has_a_case():
    missing = {*built_in(Reduction), *built_in(CodebookSpec)} - {"none", *REDUCTIONS}
    assert not missing, "add a case to PARTS, and record again"


def test_no_default_has_changed():
    old = json.loads(RECORD.read_text())["defaults"]
    check_defaults(old)
    assert old.keys() == defaults().keys(), "settings were added or removed: record again"


def test_a_changed_default_is_caught(monkeypatch):
    monkeypatch.setattr(Ditc.model_fields["smoothing"], "default", 2.0)
    with pytest.raises(AssertionError, match=r"Ditc\.smoothing"):
        test_no_default_has_changed()


def test_a_changed_constant_is_recorded_only_with_a_new_version(monkeypatch, tmp_path):
    name, copy = "encoding pyramid residuals=fisher", RECORD.copy_into(tmp_path)
    monkeypatch.setitem(globals(), "PARTS", {name: PARTS[name]})
    monkeypatch.setattr(residuals, "MASS_POWER", 0.16)
    for refused in (partial(check_part, name), record):
        with pytest.raises(AssertionError, match="raise the version"):
            refused(copy)
    assert copy.read_text() == RECORD.read_text()

    monkeypatch.setattr(residuals.ResidualPooling, "version", residuals.ResidualPooling.version + 1)
    with pytest.raises(AssertionError, match="record again"):
        check_part(name, copy)
    record(copy)
    check_part(name, copy)


if __name__ == "__main__":
    try:
        record()
    except AssertionError as error:
        sys.exit(str(error))
