"""Archives as users' tools write them."""

import io
import json
import tarfile
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq


def as_zip(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


def as_tar(members, compression=""):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode=f"w:{compression}") as archive:
        for name, data in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return file.getvalue()


def as_webdataset(samples):
    """Each sample is a name, an image's bytes and a label."""
    pairs = (((f"{name}.cls", label.encode()), (f"{name}.jpg", it)) for name, it, label in samples)
    return as_tar(dict(member for pair in pairs for member in pair))


def as_parquet(samples, rows_in_group=2):
    """As Hugging Face writes it. A sample whose label is None has the number -1."""
    classes = sorted({label for *_, label in samples} - {None}) or ["unused"]
    columns = {
        "image": [{"bytes": data, "path": f"{name}.jpg"} for name, data, _ in samples],
        "label": [classes.index(label) if label else -1 for *_, label in samples],
    }
    info = {"features": {"image": {"_type": "Image"}, "label": {"names": classes}}}
    table = pa.table(columns, metadata={"huggingface": json.dumps({"info": info})})
    pq.write_table(table, file := io.BytesIO(), row_group_size=rows_in_group)
    return file.getvalue()
