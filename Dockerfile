FROM python:3.12-slim

COPY requirements.txt /src/
RUN pip install --no-cache-dir --no-deps -r /src/requirements.txt
COPY . /src
RUN pip install --no-cache-dir --no-deps /src \
    && rm -r /src \
    && useradd --create-home kace \
    && install -d -o kace /data

USER kace
ENV KACE_HOME=/data PYTHONUNBUFFERED=1
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["kace"]
CMD ["serve", "--host", "0.0.0.0"]
