# benchseal with every extra, for a rented machine or a Mac. docs/recipes/new-machine.md has the commands.
ARG BASE=debian:bookworm-slim
FROM ${BASE}

# On CUDA, RLVR's Triton needs gcc and Python's headers.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates gcc git libseccomp2 python3-dev python3-venv \
    && rm -rf /var/lib/apt/lists/*

ARG EXTRAS=all
COPY . /usr/src/benchseal
RUN python3 -m venv /opt/venv && /opt/venv/bin/pip install --no-cache-dir "/usr/src/benchseal[${EXTRAS}]"

# The signing key lies beside the cache, so that it outlasts the container.
ENV PATH=/opt/venv/bin:$PATH BENCHSEAL_CACHE=/cache/benchseal XDG_CONFIG_HOME=/cache/config
VOLUME /cache /work
WORKDIR /work
ENTRYPOINT ["benchseal"]
CMD ["all"]
