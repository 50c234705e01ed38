"""Avro records in the wire format of Confluent's schema registry."""

import base64
import io
from functools import lru_cache
from typing import Any
from urllib.error import HTTPError
from urllib.parse import unquote, urlsplit
from urllib.request import Request, urlopen

import fastavro
import orjson

from tagreplay.errors import BusError, InputError, SettingsError


class Registry:
    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https"):
            raise SettingsError("Avro needs --schema-registry with an http or https address")
        login, _, host = parts.netloc.rpartition("@")
        self._url = parts._replace(netloc=host).geturl().rstrip("/")
        self._login = base64.b64encode(unquote(login).encode()).decode()
        self._schema = lru_cache(1024)(self._fetch)

    def decode(self, data: bytes) -> Any:
        if len(data) < 5 or data[0]:
            raise InputError("not Avro: it does not start with a schema id")
        schema = self._schema(number := int.from_bytes(data[1:5]))
        if schema is None:
            raise InputError(f"the registry has no schema {number}")
        try:
            return fastavro.schemaless_reader(io.BytesIO(data[5:]), schema)
        except Exception as error:  # bad bytes make fastavro fail in many ways
            raise InputError(f"not Avro of schema {number}: {error!r:.200}") from None

    def _fetch(self, number: int) -> Any:
        """A registry that fails stops the bridge: the record may well be good."""
        request = Request(f"{self._url}/schemas/ids/{number}")
        if self._login:
            request.add_unredirected_header("Authorization", f"Basic {self._login}")
        try:
            with urlopen(request, timeout=10) as answer:
                return fastavro.parse_schema(orjson.loads(orjson.loads(answer.read())["schema"]))
        except Exception as error:
            if isinstance(error, HTTPError) and error.code == 404:
                return None
            raise BusError(f"schema registry {self._url}, schema {number}: {error}") from None
