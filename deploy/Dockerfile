# From the project's root: docker build -f deploy/Dockerfile -t tagreplay .
FROM python:3.13-slim
COPY . /src
RUN pip install --no-cache-dir "/src[avro,parquet]" \
    && rm -r /src \
    && useradd --uid 10001 --create-home tagreplay \
    && install -d -o tagreplay /state /snapshots
USER 10001
ENV NUMBA_CACHE_DIR=/tmp/numba
ENTRYPOINT ["tagreplay"]
CMD ["--help"]
