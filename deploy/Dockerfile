# From the project's folder: docker build -f deploy/Dockerfile -t cdg-parlai .
FROM python:3.11-slim

WORKDIR /opt/cdg_parlai
COPY requirements.txt ./
RUN pip install --no-cache-dir -r requirements.txt && pip install --no-cache-dir --no-deps parlai==1.7.2
COPY pyproject.toml setup.py MANIFEST.in README.md cdg_parlai.pth ./
COPY cdg_parlai cdg_parlai
COPY opt_presets opt_presets
RUN pip install --no-cache-dir --no-deps . && useradd --create-home bot && install -d -o bot /data

# The documents, pins and log live in /data, and so do the downloaded models and the index.
USER bot
WORKDIR /data
VOLUME /data
ENV HF_HOME=/data/.cache/models CDG_INDEX_FOLDER=/data/.cache/index PARLAI_DATAPATH=/data/.cache/parlai
EXPOSE 8000
HEALTHCHECK --start-period=10m CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health')"]
ENTRYPOINT ["cdg-parlai", "serve", "-mf", "zoo:cdg_parlai/fallback/model", "--knowledge-file", "help", "--host", "0.0.0.0"]
