# TORCH is cpu, or one of PyTorch's CUDA builds, such as cu130.
FROM python:3.15-slim AS build
ARG TORCH=cpu
ENV PIP_NO_CACHE_DIR=1 PIP_CONSTRAINT=/source/constraints.txt PATH=/opt/deepcf/bin:$PATH
WORKDIR /source
RUN apt-get update -q && apt-get install -qy --no-install-recommends binutils \
 && python -m venv /opt/deepcf

# PyTorch first and on its own: it is most of the image, and changes least often.
COPY constraints.txt .
RUN pip install --no-compile --no-deps torch --index-url "https://download.pytorch.org/whl/${TORCH}" \
 && pip install --no-compile torch
COPY . .
RUN pip install --no-compile .

# A third of the libraries' size is tests, headers and symbols.
WORKDIR /opt/deepcf/lib/python3.15/site-packages
RUN rm -rf torch/test torch/include pyarrow/include pyarrow/*flight* \
 && find torch/bin -mindepth 1 ! -name torch_shm_manager -delete \
 && find . -type d -name tests -prune -exec rm -r {} + \
 && strip --strip-unneeded torch/lib/libtorch_cpu.so torch/lib/libtorch_python.so \
    llvmlite/binding/*.so pyarrow/lib*.so.* uvloop/*.so kiwisolver/*.so fontTools/*/*.so
# This stores bytecode for just the modules that are used, and shows that they still load.
RUN python -c "import app.cli, app.api.server, app.api.factory, app.jobs.worker, app.jobs.train, \
app.ingest.sources.parquet_file, training.pipeline, training.evaluation.report, alembic.command, \
faiss, psycopg, pyarrow.fs, sqlalchemy.dialects.postgresql, torch._dynamo, uvloop"

FROM python:3.15-slim
RUN useradd --uid 1000 --create-home deepcf && install -d -o deepcf /data
COPY --from=build /opt/deepcf /opt/deepcf
ENV PATH=/opt/deepcf/bin:$PATH DEEPCF_HOME=/data PYTHONUNBUFFERED=1
# Nothing but /data need be writable.
ENV NUMBA_CACHE_DIR=/data/numba-cache MPLCONFIGDIR=/data/matplotlib
USER 1000:1000
WORKDIR /home/deepcf
VOLUME /data
EXPOSE 8000
CMD ["deepcf", "serve", "--host", "0.0.0.0"]
