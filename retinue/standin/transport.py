"""Puts the stand-in behind the `anthropic` SDK inside one process, with no socket."""

import asyncio

import httpx2

from retinue.standin.api import StandIn


class StandInTransport(httpx2.AsyncBaseTransport):
    def __init__(self, stand_in: StandIn) -> None:
        self._stand_in = stand_in

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        response = await asyncio.to_thread(self._stand_in.respond, request.url.path, "", await request.aread())
        return httpx2.Response(response.status, headers=response.headers, content=b"".join(response.chunks))
