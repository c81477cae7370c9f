# TORCH is cpu, or one of PyTorch's CUDA builds, such as cu130.
FROM python:3.11-slim AS build
ARG TORCH=cpu
ENV PIP_NO_CACHE_DIR=1 PIP_CONSTRAINT=/source/constraints.txt PATH=/opt/deepcf/bin:$PATH
WORKDIR /source
RUN python -m venv /opt/deepcf

# PyTorch first and on its own: it is most of the image, and changes least often.
COPY constraints.txt .
RUN pip install --no-deps torch --index-url "https://download.pytorch.org/whl/${TORCH}" \
 && pip install torch
COPY . .
RUN pip install .

FROM python:3.11-slim
RUN useradd --uid 1000 --create-home deepcf && install -d -o deepcf /data
COPY --from=build /opt/deepcf /opt/deepcf
ENV PATH=/opt/deepcf/bin:$PATH DEEPCF_HOME=/data PYTHONUNBUFFERED=1
# Numba keeps compiled code beside the source, where this user cannot write.
ENV NUMBA_CACHE_DIR=/data/numba-cache
USER deepcf
WORKDIR /home/deepcf
VOLUME /data
EXPOSE 8000
CMD ["deepcf", "serve", "--host", "0.0.0.0"]
