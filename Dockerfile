FROM python:3.13-slim AS build
RUN pip install --no-cache-dir uv
ENV UV_PROJECT_ENVIRONMENT=/opt/calibsite UV_COMPILE_BYTECODE=1
WORKDIR /source
# Dependencies first, so that a change to the code reuses their layer.
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-install-project
COPY . .
RUN uv sync --frozen --no-editable

FROM python:3.13-slim
RUN useradd --uid 10001 calibsite && install -d -o calibsite -m 700 /data
COPY --from=build /opt/calibsite /opt/calibsite
ENV PATH=/opt/calibsite/bin:$PATH CALIBSITE_DATA_DIR=/data PYTHONUNBUFFERED=1
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
CMD ["calibsite", "serve", "--host", "0.0.0.0"]
