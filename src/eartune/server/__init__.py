"""A model behind OpenAI's audio API. Of these modules only `address` can be imported without the `serve` extra."""
