"""`bowdist download`"""

from typing import Annotated, Literal

from typer import Argument, Option

from bowdist.cli.output import say


def download(
    name: Annotated[Literal["flowers17", "flowers102"], Argument(metavar="flowers17|flowers102")],
    folder: Annotated[str, Argument(metavar="DIR", help="New, empty, or an earlier download.")],
    mirror: Annotated[
        str | None, Option(metavar="URL", help="A folder that holds the published files.")
    ] = None,
) -> None:
    """Get one of the Oxford flower corpora, ready to train on."""
    from bowdist.corpus.download import PUBLISHED, download_corpus

    corpus = download_corpus(PUBLISHED[name], folder, mirror)
    say(f"images       {len(corpus):,}; {len(corpus.classes):,} classes")
    say(f"credit       {PUBLISHED[name].credit}")
    say(f"corpus       {folder}")
