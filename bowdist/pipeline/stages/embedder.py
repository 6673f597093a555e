"""Stage: what turns an index's images into global vectors, and into keypoints' signatures."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

import numpy as np

from bowdist.codebook.kmeans import Centres
from bowdist.corpus.columns import Categories, hashes_of
from bowdist.corpus.table import ImageTable
from bowdist.encoding.encoder import Encoder
from bowdist.errors import InputError
from bowdist.features.extractor import Extractor
from bowdist.features.feature_set import MAIN, Picture
from bowdist.model.files import find_current, read_version
from bowdist.model.model import Describer
from bowdist.pipeline.job import IndexJob
from bowdist.pipeline.run import Keeping, Run, Words
from bowdist.pipeline.samples import CODEBOOK_SAMPLE, with_folds
from bowdist.pipeline.stages.codebooks import learn_codebooks
from bowdist.pipeline.stages.corpus import words_key
from bowdist.pipeline.stages.descriptors import describe, open_descriptors
from bowdist.pipeline.stages.encoders import fit_encoders
from bowdist.pipeline.stages.histograms import gather_vectors
from bowdist.pipeline.stages.words import assign_words
from bowdist.recipes.extracting import open_extractor
from bowdist.recipes.loading import built_in_recipes, is_recipe, load_recipe
from bowdist.recipes.recipe import Recipe
from bowdist.runtime.mapping import Workspace, cut_by_bytes, map_step
from bowdist.runtime.step import Step
from bowdist.search.embedding import Embedder
from bowdist.search.hamming import CUE, HammingEmbedder
from bowdist.search.index import Index
from bowdist.search.traits import is_gray
from bowdist.store.cache import Cache
from bowdist.store.keys import key_of

_SCRATCH = "learning"
_SAMPLE = 500  # images
_DESCRIPTORS_PER_WORD = 10
_FEWEST_KEYPOINTS_PER_WORD = 3  # With few words, too many of an image's keypoints would share one.
_SMALL_SAMPLE, _GROWTH = 100, 4  # A codebook of so few images is learned again after such growth.
_COLOR_SAMPLE, _NETWORK_SAMPLE = 64, 200
_KEYPOINTS, _SIDE, _WORDS = 480, 576, 20_000
# An image is sought by the look of the whole of it, and mostly the same way up.
_CUES = {
    "feature": {"root-sift": 1},
    "opponent": {"root-sift": 1, "chroma-quarters": 1},
    "moments": {"color-moments": 1},
    "color": {"color-names": 1, "hue": 1},
}
_CLASSICAL = {
    "features": {"patch_sizes": (44, 62, 88, 124), "step": 4, "relative_to": 576},
    "codebooks": {
        name: {"cues": it, "words": 500 if name == "color" else 1000, "passes": 4}
        for name, it in _CUES.items()
    },
    "weighting": {"background": (0.05, 1), "size_power": 1.5},
    "encoding": {"kind": "plain", "codebooks": tuple(_CUES)},
}


type Method = tuple[Recipe, Extractor]  # from which an embedder is yet to be learned


def given_embedder(job: IndexJob) -> Embedder | Method | None:
    """Return the embedder of the model, or the method of the network, that a job names."""
    if job.model and job.network:
        raise InputError("--model and --network each give the global vectors: choose one")
    if (job.model or job.network) and job.match == "object":
        option = "--model" if job.model else "--network"
        raise InputError(f"{option} gives the global vectors, which --match object leaves out")
    if job.model:
        return Embedder.of_model(read_version(find_current(job.model)))
    if not job.network:
        return None
    if not is_recipe(job.network) or not (recipe := load_recipe(job.network)).networks:
        known = ", ".join(it for it in built_in_recipes() if load_recipe(it).networks)
        raise InputError(f"--network takes a recipe with a network: {known}, or a .toml file")
    if recipe.encoder_uses_labels:
        raise InputError(f"{job.network} learns from labels: train it, and index with --model")
    return open_extractor(recipe)


def choose_embedders(
    space: Workspace, images: ImageTable, given: Embedder | Method | None, match: str | None
) -> tuple[Index, Embedder | None, HammingEmbedder | None]:
    """An index keeps its embedders, unless it is given others or is asked for another kind."""
    index = (current := Index.read(space.cache.folder)) or Index(space.cache.folder)
    has_vectors = match != "object" if match or not current else bool(given or index.embedder_name)
    has_keypoints = match != "scene" if match or not current else bool(index.hamming_name)
    keeps_vectors = has_vectors and (not given or _was_learned_by(index, given))
    names = (
        index.embedder_name if keeps_vectors else None,
        index.hamming_name if has_keypoints else None,
    )
    index = Index(index.folder, *names)
    embedder, hamming = index.embedders()
    method = _method_of(embedder)
    if has_vectors and (not embedder or _is_outgrown(embedder.sample_size, _SMALL_SAMPLE, images)):
        embedder = _make_embedder(space, images.usable, given or method)
        index = replace(index, embedder_name=index.keep(embedder))
    if has_keypoints and (not hamming or is_outgrown(hamming, _WORDS, images)):
        hamming = learn_hamming(space, images.usable, _KEYPOINTS, _SIDE, _WORDS)
        index = replace(index, hamming_name=index.keep(hamming))
    return index, embedder, hamming


def is_outgrown(hamming: HammingEmbedder, words: int, images: ImageTable) -> bool:
    """Whether these images would give a much better codebook, of up to so many words."""
    has_room = len(hamming.centres) < words or hamming.sample_size < _SAMPLE
    return has_room and _is_outgrown(hamming.sample_size, CODEBOOK_SAMPLE, images)


def learn_hamming(
    space: Workspace, images: ImageTable, keypoints: int, side: int, words: int
) -> HammingEmbedder:
    """Learn up to so many words, for so many keypoints of images shrunk to this mean side."""
    features = {
        "detector": "hessian",
        "most_keypoints": keypoints,
        "detect_at": side,
        "spread": True,
    }
    # Signatures make up for what more descriptors and more passes would add.
    codebook = {"cues": {CUE: 1}, "words": words, "samples_per_word": 12, "passes": 2}
    recipe = Recipe.model_validate({"features": features, "codebooks": {"feature": codebook}})
    with _scratch_run(space, open_extractor(recipe), "all") as run:
        sample, size = _draw_sample(run, images, _SAMPLE)
        if (share := run.descriptors.count(sample, MAIN) / (_DESCRIPTORS_PER_WORD * words)) < 1:
            wanted = min(CODEBOOK_SAMPLE, round(1.1 * size / share))
            sample, size = _draw_sample(run, images, wanted)
        run = _with_fitting_words(run, sample, _FEWEST_KEYPOINTS_PER_WORD)
        _, (codebook_of,), _ = learn_codebooks(run, sample)
    centres = codebook_of["feature"].quantiser
    assert isinstance(centres, Centres)
    return HammingEmbedder.of(run.recipe.features, centres.centres, size)


def _is_outgrown(sample_size: int, enough: int, images: ImageTable) -> bool:
    return 0 < sample_size < enough and len(images) >= _GROWTH * sample_size


def _was_learned_by(index: Index, given: Embedder | Method) -> bool:
    """Whether the index's embedder is sound, and of this method."""
    with suppress(InputError):
        if isinstance(given, tuple) and (method := _method_of(index.embedders()[0])):
            return _key(method) == _key(given)
    return False


def _method_of(embedder: Embedder | None) -> Method | None:
    return (embedder.recipe, embedder.extractor) if embedder and embedder.recipe else None


def _key(method: Method) -> str:
    return key_of(words_key(*method, method[0].used_codebooks), method[0].encoding)


def _make_embedder(
    space: Workspace, images: ImageTable, given: Embedder | Method | None
) -> Embedder:
    if isinstance(given, Embedder):
        return given
    if given is None:
        return _learn_classical(space, images)
    with _scratch_run(space, given, "all") as run:
        sample, size = _draw_sample(run, images, _NETWORK_SAMPLE)
        _, words, encoder = _learn_encoder(run, sample)
    return Embedder.of_recipe(Describer(given[1], words.codebooks, encoder), given[0], size)


def _learn_classical(space: Workspace, images: ImageTable) -> Embedder:
    method = open_extractor(Recipe.model_validate(_CLASSICAL))
    with _scratch_run(space, method, "none") as run:
        sample, size = _draw_sample(run, images, _SAMPLE)
        sample, words, encoder = _learn_encoder(run, sample)
        blocks = gather_vectors(run, sample, words, encoder)
    extractor = run.descriptors.extractor
    tasks = cut_by_bytes(space.cluster, sample, np.arange(min(len(sample), _COLOR_SAMPLE)))
    step = Step(_are_gray, decoding=extractor.decoding._replace(longest_side=_COLOR_SAMPLE))
    has_color = False in {
        it for _, own in map_step(space.cluster, step, sample, tasks) for it in own
    }
    describer = Describer(extractor, words.codebooks, encoder)
    return Embedder.with_idf(describer, blocks, size, has_color=has_color)


def _learn_encoder(run: Run, sample: ImageTable) -> tuple[ImageTable, Words, Encoder]:
    run = _with_fitting_words(run, sample, _DESCRIPTORS_PER_WORD)
    sample, words = assign_words(run, *learn_codebooks(run, sample)[:2])
    (encoder,), _ = fit_encoders(run, [sample], words, run.recipe.patch_weights[0])
    return sample, words[0], encoder


def _are_gray(pictures: Iterator[Picture]) -> Iterator[bool]:
    return (is_gray(it.rgb) for it in pictures)


@contextmanager
def _scratch_run(space: Workspace, method: Method, keeps: Keeping) -> Iterator[Run]:
    """What is computed on the way is of no later use, unless the run is interrupted."""
    (recipe, extractor), cache = method, Cache((space.cache.folder / _SCRATCH).unsynced())
    descriptors = open_descriptors(cache, extractor, recipe.cues, keeps)
    yield Run(**vars(replace(space, cache=cache)), recipe=recipe, descriptors=descriptors, seed=0)
    space.cache.folder.remove_all([f"{_SCRATCH}/{it}" for it in cache.folder.sizes()])


def _draw_sample(run: Run, images: ImageTable, count: int) -> tuple[ImageTable, int]:
    """Describe some images as a training set. Also return how many were tried."""
    ranks = hashes_of(images.columns["key"])
    drawn = describe(run, images[np.sort(np.argsort(ranks)[:count])])
    if not (sample := drawn.usable):
        raise InputError(f"no image is readable ({next(drawn.skipped()).error()})")
    training = Categories(np.zeros(len(sample), int), ["train"])
    sample = sample.with_columns({"split": training, "group": sample.column("hash")})
    return with_folds(sample, 0), len(drawn)


def _with_fitting_words(run: Run, sample: ImageTable, per_word: int) -> Run:
    specs = {}
    for name, it in run.recipe.used_codebooks.items():
        count = run.descriptors.count(sample, it.features)
        most = max(min(2, count), count // per_word)
        specs[name] = it.model_copy(update={"words": min(it.words, most)})
    return replace(run, recipe=run.recipe.model_copy(update={"codebooks": specs}))
