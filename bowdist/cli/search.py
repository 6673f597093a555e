"""`bowdist index` and `bowdist search`"""

import json
from typing import Annotated

from typer import Argument, Context, Exit, Option

from bowdist.cli import options
from bowdist.cli.launch import launch, prepare
from bowdist.cli.output import say, say_counts, say_skipped, say_unreadable
from bowdist.pipeline.job import IndexJob


def index(
    context: Context,
    source: options.Images,
    out: Annotated[str, Option(metavar="INDEX", help="New, empty, or an index to update.")],
    model: Annotated[
        str | None, Option("--model", metavar="MODEL", help="Compare images as this model does.")
    ] = None,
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
    as_json: options.AsJson = False,
    exact: Annotated[
        bool, Option("--exact", help="Compare every vector, not codes first.")
    ] = False,
    sheet: Annotated[
        str | None, Option(metavar="FILE.png", help="Also save a contact sheet.")
    ] = None,
) -> None:
    """Find the images of an index that are most like each query."""
    from bowdist.corpus.images import Skipped
    from bowdist.corpus.inspection import find_images
    from bowdist.report.saving import check_picture_path, save_picture
    from bowdist.report.sheet import check_sheet_size
    from bowdist.search.index import Index
    from bowdist.search.queries import answer_queries, draw_matches

    opened, files = Index.open(index), find_images(images)
    if sheet is not None:
        check_picture_path(sheet)
        check_sheet_size(len(files), top)
    answers = answer_queries(opened, files, top, exact=exact)
    for file, answer in zip(files, answers, strict=True):
        if isinstance(answer, Skipped):
            say_unreadable("query", answer, as_json=as_json)
        elif as_json:
            print(json.dumps({"query": file.path, "matches": [it._asdict() for it in answer]}))
        else:
            for match in answer:
                say(file.path, match.path, f"{match.score:.3f}")
    if sheet is not None and not all(isinstance(answer, Skipped) for answer in answers):
        save_picture(sheet, draw_matches(opened, files, answers))
    if any(isinstance(answer, Skipped) for answer in answers):
        raise Exit(2)
