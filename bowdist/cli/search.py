"""`bowdist index` and `bowdist search`"""

import json
from typing import Annotated, Literal

from typer import Argument, Context, Exit, Option

from bowdist.cli import options
from bowdist.cli.launch import launch, prepare
from bowdist.cli.output import say, say_counts, say_skipped, say_unreadable
from bowdist.pipeline.job import IndexJob

Kind = Annotated[
    Literal["both", "object", "scene"] | None,
    Option(help="The same object, a similar scene, or both. [default: the index's, or both]"),
]


def index(
    context: Context,
    source: options.Images,
    out: Annotated[str, Option(metavar="INDEX", help="New, empty, or an index to update.")],
    model: Annotated[
        str | None, Option("--model", metavar="MODEL", help="Compare images as this model does.")
    ] = None,
    network: Annotated[
        str | None,
        Option(metavar="RECIPE", help="Compare images by a network, such as dinov2-fine."),
    ] = None,
    match: Kind = None,
    columns: options.Columns = None,
    image_folder: options.ImageFolder = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    allow_shrink: options.AllowShrink = False,
    prefect: options.Prefect = None,
) -> None:
    """Make a search index of a corpus, or bring one up to date with it."""
    job = prepare(IndexJob, context)
    from bowdist.pipeline.index import update_index

    flow = "bowdist_flows.indexing:index_flow"
    counts = launch(job, prefect, direct=update_index, flow=flow)
    say_counts(counts)
    if counts["dropped"]:
        say(f"dropped      {counts['dropped']:,} that SOURCE no longer has")
    if counts["skipped"]:
        say_skipped(out)
    say(f"index        {out}")


def search(
    index: Annotated[str, Argument(metavar="INDEX")],
    images: Annotated[list[str], Argument(metavar="IMAGE...", help="Images, or folders of them.")],
    top: Annotated[int, Option(metavar="K", min=1, help="How many matches to give.")] = 10,
    match: Kind = None,
    box: Annotated[
        str | None,
        Option(metavar="LEFT,TOP,RIGHT,BOTTOM", help="Seek only this part of each, in pixels."),
    ] = None,
    as_json: options.AsJson = False,
    exact: Annotated[
        bool, Option("--exact", help="Compare every vector, not codes first.")
    ] = False,
    sheet: Annotated[
        str | None, Option(metavar="FILE.png", help="Also save a contact sheet.")
    ] = None,
) -> None:
    """Find the images of an index that show what each query does, or are most like it."""
    from bowdist.corpus.images import Skipped
    from bowdist.corpus.inspection import find_images
    from bowdist.report.saving import check_picture_path, save_picture
    from bowdist.report.sheet import check_sheet_size
    from bowdist.search.queries import Box, answer_queries, draw_matches
    from bowdist.search.searcher import Searcher

    part = None if box is None else Box.of(box)
    searcher, files, answers = Searcher(index, match), find_images(images), []
    if sheet is not None:
        check_picture_path(sheet)
        check_sheet_size(len(files), top)
    found, unreadable = answer_queries(searcher, files, top, exact=exact, box=part), 0
    for file, answer in zip(files, found, strict=True):
        answers += [answer] if sheet is not None else []
        if isinstance(answer, Skipped):
            say_unreadable("query", answer, as_json=as_json)
            unreadable += 1
        elif as_json:
            matches = [
                {"path": path, "score": score} | ({} if inliers is None else {"inliers": inliers})
                for path, score, inliers, _ in answer
            ]
            print(json.dumps({"query": file.path, "matches": matches}))
        else:
            for one in answer:
                say(file.path, one.path, f"{one.score:.3f}")
    if sheet is not None and unreadable < len(files):
        save_picture(sheet, draw_matches(searcher, files, answers, part))
    if unreadable:
        raise Exit(2)
