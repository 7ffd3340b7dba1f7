FROM python:3.11-slim
COPY . /source
RUN apt-get update && apt-get install --yes --no-install-recommends git && rm -r /var/lib/apt/lists \
    && pip install --no-cache-dir -c /source/constraints.txt '/source[deliver,mcp,postgres,tracing]' \
    && useradd --create-home --uid 10001 retinue \
    && install -d -o retinue -m 700 /home/retinue/.retinue /reports
USER retinue
ENV RETINUE_READY_FILE=/tmp/ready
HEALTHCHECK --interval=10s --start-period=30s CMD ["test", "-e", "/tmp/ready"]
ENTRYPOINT ["retinue"]
CMD ["worker"]
