import uuid

import fsspec
import pytest


@pytest.fixture(scope="session")
def make_files():
    """Create files below a path or URL. Each holds its own name, so no two are identical."""

    def make(folder, *keys):
        filesystem, root = fsspec.url_to_fs(str(folder))
        for key in keys:
            filesystem.makedirs(f"{root}/{key}".rpartition("/")[0], exist_ok=True)
            filesystem.pipe_file(f"{root}/{key}", key.encode(errors="surrogateescape"))
        return str(folder)

    return make


@pytest.fixture
def bucket():
    url = f"memory://{uuid.uuid4().hex}"
    filesystem = fsspec.filesystem("memory")
    filesystem.mkdir(url)
    yield url
    filesystem.rm(url, recursive=True)


@pytest.fixture(params=["disk", "object store"])
def anywhere(request, tmp_path, bucket):
    return str(tmp_path) if request.param == "disk" else bucket
