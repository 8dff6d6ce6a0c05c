# The first layer of every base image: Python in a virtual environment. The harness then installs
# one file of pins/ on top, in a container and not with RUN, so that pip's credentials never enter
# an image. pip's wheels carry the CUDA libraries, and the container toolkit injects the driver.
ARG OS=python:3.11.13-slim-bookworm
FROM ${OS}

# torch.compile needs a C++ compiler and Python.h at run time.
ARG COMPILER=no
RUN if [ "$COMPILER" = yes ]; then \
        header=$(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h \
        && apt-get update \
        && apt-get install -y --no-install-recommends g++ $([ -f "$header" ] || echo python3-dev) \
        && rm -rf /var/lib/apt/lists/*; \
    fi

# The root is read-only during a run, so the standard library is compiled now.
RUN python3 -m venv /opt/venv \
    && python3 -m compileall -qq -x 'test|lib2to3' \
        "$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"

# The host's CA bundle, so that an entry's own `RUN pip install` works behind a proxy.
COPY ca.pem /opt/ca.pem
ENV PATH=/opt/venv/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin \
    PIP_CERT=/opt/ca.pem PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 LANG=C.UTF-8
CMD ["python3"]
