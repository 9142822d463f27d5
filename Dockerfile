FROM python:3.14-slim

# The fonts are for names in any script in PNG plots.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends fonts-noto-core fonts-noto-cjk \
    && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml requirements.lock README.md /source/
COPY gdcore /source/gdcore
COPY service /source/service
RUN pip install --no-cache-dir --constraint /source/requirements.lock "/source[dask]" && rm -rf /source

RUN useradd --create-home gdserve && install -d -o gdserve /data
USER gdserve
ENV GDSERVE_DATA_DIR=/data GDSERVE_HOST=0.0.0.0 NUMBA_CACHE_DIR=/home/gdserve/kernels
# For this processor. On another kind they compile again at the first start.
RUN gdserve compile

VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=30s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz')"]
CMD ["gdserve", "serve"]
