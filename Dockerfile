FROM python:3.11-slim
COPY . /source
RUN pip install --no-cache-dir -c /source/constraints.txt '/source[postgres]' \
    && useradd --create-home --uid 10001 retinue \
    && install -d -o retinue -m 700 /home/retinue/.retinue
USER retinue
ENTRYPOINT ["retinue"]
CMD ["worker"]
