# From the top of the repository:
#
#     docker build --file infra/Dockerfile --tag bowdist .
FROM python:3.14-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY bowdist bowdist
COPY flows flows
RUN python -m venv /opt/bowdist \
    && /opt/bowdist/bin/pip install --no-cache-dir --constraint constraints.txt ".[networks]"

FROM python:3.14-slim
COPY --from=build /opt/bowdist /opt/bowdist
COPY infra/dask.yaml /etc/dask/bowdist.yaml
RUN useradd --uid 1000 --create-home bowdist
USER 1000
WORKDIR /home/bowdist
COPY infra/prefect.yaml infra/compile-kernels.sh ./
ENV PATH=/opt/bowdist/bin:$PATH \
    NUMBA_CACHE_DIR=/home/bowdist/.cache/numba \
    PREFECT_SERVER_ANALYTICS_ENABLED=false \
    DO_NOT_TRACK=1
RUN sh compile-kernels.sh
CMD ["bowdist", "--help"]
