import genai_prices
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from retinue.pricing import ALIASES, NANO, Prices, Usage

TOKENS = st.integers(0, 120_000)
MODELS = st.sampled_from([*ALIASES.values(), "claude-haiku-4-5", "claude-sonnet-4-5"])


@given(MODELS, TOKENS, TOKENS, TOKENS, TOKENS, st.integers(0, 3))
@example("claude-haiku-5-5", 100_000, 10, 0, 0, 0)
@example("claude-haiku-5-5", 100_001, 10, 0, 0, 0)
def test_a_cost_is_the_price_librarys_and_never_above_its_worst_case(model, plain, output, read, written, searches):
    cached = {"output_tokens": output, "cache_read_tokens": read, "cache_write_tokens": written}
    usage, prices = Usage(input_tokens=plain, web_searches=searches, **cached), Prices({})
    theirs = genai_prices.Usage(input_tokens=usage.prompt, web_searches=searches, **cached)
    expected = genai_prices.calc_price(theirs, model, provider_id="anthropic").total_price
    assert prices.cost(model, usage) == pytest.approx(float(expected * NANO), abs=1)
    prompt, per_token = prices.worst_case(model, usage.prompt)
    assert prices.cost(model, usage.model_copy(update={"web_searches": 0})) <= prompt + output * per_token
