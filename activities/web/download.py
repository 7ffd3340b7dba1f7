"""One HTTP request, to a checked address and within bounds of time and size."""

import asyncio
import ssl
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

import httpx2

from activities.web.guard import addresses_of
from retinue.errors import BadInput

USER_AGENT = "Retinue"
SECONDS = 30
MAX_BYTES = 25_000_000


@dataclass(frozen=True)
class Download:
    status: int
    body: bytes
    content_type: str
    charset: str | None
    redirect: httpx2.URL | None
    # Set if the server is only busy.
    retry_after: int | None


async def download(url: httpx2.URL, allowed_hosts: Sequence[str]) -> Download:
    """Follows no redirect. BadInput says in a phrase what went wrong."""
    try:
        async with asyncio.timeout(SECONDS):
            *others, last = (await addresses_of(url, allowed_hosts))[:4]
            for address in others:
                with suppress(httpx2.ConnectError, httpx2.ConnectTimeout):
                    return await _get(url, address)
            return await _get(url, last)
    except (TimeoutError, httpx2.TimeoutException):
        raise BadInput(f"it did not arrive within {SECONDS} s") from None
    except (httpx2.HTTPError, httpx2.InvalidURL, OverflowError, ValueError) as error:
        raise BadInput(f"the request failed ({type(error).__name__}: {error})") from None


async def _get(url: httpx2.URL, address: str) -> Download:
    # A client of its own shares no cookie or connection, and a proxy would resolve the name again.
    async with (
        httpx2.AsyncClient(verify=_certificates(), trust_env=False, timeout=httpx2.Timeout(None, connect=8)) as client,
        client.stream(
            "GET",
            url.copy_with(host=address),
            headers={"host": url.netloc.decode(), "user-agent": USER_AGENT},
            extensions={"sni_hostname": url.raw_host.decode()},
        ) as response,
    ):
        body = bytearray()
        if response.is_success:
            async for chunk in response.aiter_bytes():
                body += chunk
                if len(body) > MAX_BYTES:
                    raise BadInput(f"it is over the limit of {MAX_BYTES // 10**6} MB")
        asked = response.headers.get("retry-after", "2" * (response.status_code == 429))
        return Download(
            retry_after=int(asked) if asked.isdecimal() and response.status_code in (429, 503) else None,
            status=response.status_code,
            body=bytes(body),
            content_type=response.headers.get("content-type", "").lower(),
            charset=response.charset_encoding,
            redirect=url.join(response.headers["location"]) if response.has_redirect_location else None,
        )


@cache
def _certificates() -> ssl.SSLContext:
    return httpx2.create_ssl_context()
