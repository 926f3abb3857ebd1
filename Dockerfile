# The one image of the four services. compose.yaml says which of them a container runs.
FROM python:3.11.14-slim-bookworm AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
COPY requirements/run.txt /tmp/
# What only the host needs is left out.
RUN sed -Ei '/^(discord-py|dkimpy|imapclient|py-rattler|python-telegram-bot|setuptools|textual)==/,/[^\\]$/d' /tmp/run.txt \
    && python3 -m venv /opt/tenderhall \
    && /opt/tenderhall/bin/pip install --no-deps --require-hashes --requirement /tmp/run.txt
COPY . /source
RUN /opt/tenderhall/bin/pip install --no-deps --no-build-isolation /source \
    && /opt/tenderhall/bin/pip uninstall --yes hatchling setuptools pip

FROM python:3.11.14-slim-bookworm
# The host's folders are mounted at their own paths, which may lie under /root. Any user may run the relay.
RUN useradd --uid 10001 --no-create-home tenderhall && chmod 755 /root && install -d -m 1777 /run/relay
COPY --from=build /opt/tenderhall /opt/tenderhall
ENV PATH=/opt/tenderhall/bin:$PATH HOME=/tmp
USER 10001
ENTRYPOINT ["python", "-P", "-X", "utf8", "-m", "tenderhall.hall.compose.entry_point"]
