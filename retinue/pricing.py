"""Model names and what their tokens cost. Amounts are whole nano-dollars, so that sums are exact."""

import math
from collections.abc import Mapping
from datetime import date
from decimal import Decimal
from functools import lru_cache
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from retinue.errors import BadInput
from retinue.text import one_line

ALIASES = {
    "fable": "claude-fable-5-2",
    "opus": "claude-opus-5-6",
    "sonnet": "claude-sonnet-5-6",
    "haiku": "claude-haiku-5-5",
}
NANO = 10**9
# What US-only inference adds. A workspace can turn it on without the request saying so.
US_SURCHARGE = Decimal("1.1")
# Prices change with the size of the prompt only at multiples of this.
_TIER_STEP = 1000
_SEARCH_MICRO_DOLLARS = 10_000

Rate = Annotated[float, Field(ge=0, le=100_000, allow_inf_nan=False)]


class Price(BaseModel):
    """US dollars for a million tokens."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    input: Rate
    output: Rate
    cache_read: Rate | None = None
    cache_write: Rate | None = None


class Usage(BaseModel):
    """Tokens as the API counts them: `input_tokens` leaves out cached ones."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    web_searches: int = 0

    @property
    def prompt(self) -> int:
        return self.input_tokens + self.cache_read_tokens + self.cache_write_tokens

    @property
    def total(self) -> int:
        return self.prompt + self.output_tokens


def nano(dollars: float) -> int:
    return round(dollars * NANO)


def model_id(name: str) -> str:
    return ALIASES.get(name.lower(), name)


class Prices:
    """The job's own prices first, then the published ones."""

    def __init__(self, own: Mapping[str, Price]) -> None:
        self._own = {model_id(name): price for name, price in own.items()}

    def check(self, model: str) -> None:
        if model_id(model) in ALIASES.values():  # These have prices, and loading the list would delay every `run`.
            return
        try:
            self.cost(model_id(model), Usage())
        except LookupError:
            raise BadInput(
                f"Unknown model {one_line(model, 80)!r}: it has no known price. Use {', '.join(ALIASES)} or a full "
                "Claude model id, or give its price under `prices` in the job file."
            ) from None

    def cost(self, model: str, usage: Usage, *, us_only: bool = False) -> int:
        if price := self._own.get(model):
            read = price.input if price.cache_read is None else price.cache_read
            write = price.input * 1.25 if price.cache_write is None else price.cache_write
            micro = usage.input_tokens * price.input + usage.output_tokens * price.output
            micro += usage.web_searches * _SEARCH_MICRO_DOLLARS
            return round((micro + usage.cache_read_tokens * read + usage.cache_write_tokens * write) * 1000)
        return math.ceil(_published(model, usage) * (US_SURCHARGE if us_only else 1))

    def worst_case(self, model: str, prompt_tokens: int) -> tuple[int, int]:
        """The most that a prompt of this size can cost, and then each token of its reply."""
        prompt = self.cost(model, Usage(cache_write_tokens=prompt_tokens), us_only=True)
        both = self.cost(model, Usage(cache_write_tokens=prompt_tokens, output_tokens=1), us_only=True)
        if model in self._own:  # A user's cache price may be below the plain one.
            return max(prompt, self.cost(model, Usage(input_tokens=prompt_tokens))), both - prompt + 1
        return prompt, both - prompt


def _published(model: str, usage: Usage) -> Decimal:
    rates = _rates(model, -(-usage.prompt // _TIER_STEP), date.today())
    return sum((rates[kind] * amount for kind, amount in usage.__dict__.items() if kind in rates), Decimal())


@lru_cache(maxsize=4096)
def _rates(model: str, size: int, _day: date) -> dict[str, Decimal]:
    """Nano-dollars for each token or search, in a prompt of `size` steps. The library is slow to ask."""
    import genai_prices  # Slow to import too, and commands that only read a run never price anything.

    def price(**more: int) -> Decimal:
        usage = genai_prices.Usage(input_tokens=max(size, 1) * _TIER_STEP, **more)
        return genai_prices.calc_price(usage, model, provider_id="anthropic").total_price * NANO

    whole = price()
    plain = whole / (max(size, 1) * _TIER_STEP)
    cached = {kind: price(**{kind: 1}) - whole + plain for kind in ("cache_read_tokens", "cache_write_tokens")}
    return {
        "input_tokens": plain,
        **cached,
        **{kind: price(**{kind: 1}) - whole for kind in ("output_tokens", "web_searches")},
    }
