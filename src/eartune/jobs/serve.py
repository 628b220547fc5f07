"""A model behind OpenAI's audio API."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from eartune.audio.channels import channel_choice
from eartune.errors import OptionError, import_extra
from eartune.inference.load import load_model
from eartune.inference.model import Model
from eartune.inference.predict import with_window
from eartune.inference.recordings import recordings_of
from eartune.inference.sharing import SharedModel
from eartune.inference.steering import decode_options
from eartune.inference.transcripts import transcripts_of
from eartune.options import LoadOptions, PathLike, takes_options
from eartune.options.serving import ServeOptions
from eartune.paths import expanded, is_folder
from eartune.progress import note
from eartune.sample import FOLDER, TEXTS
from eartune.server.address import KEY_VARIABLE, bound_socket, key_for, url_of

if TYPE_CHECKING:
    from eartune.server.running import Server


@takes_options("serve")
def serve(
    model: PathLike | Model, *, on_ready: Callable[[str], object] | None = None, **keywords: Any
) -> None:
    """Answer requests until Ctrl-C or SIGTERM, then finish those in hand and return.

    `on_ready` is called with the server's URL once it takes requests.
    """
    own = ServeOptions.from_keywords(keywords)
    for module in ("fastapi", "uvicorn", "python_multipart", "prometheus_client"):
        import_extra(module, "serve")
    key = key_for(own.host)
    with bound_socket(own.host, own.port) as bound:
        server, url = server_of(model, keywords, key), url_of(bound)

        def announce() -> None:
            rule = f" Clients must send the key in {KEY_VARIABLE}." if key else ""
            note(f"Serving {server.routes.name}. Try it at {url}, or give a client the base URL {url}/v1")
            note(f"Ctrl-C stops it.{rule}")
            if on_ready:
                on_ready(url)

        server.run(bound, announce)


def server_of(model: PathLike | Model, keywords: Mapping[str, Any], key: str | None) -> "Server":
    from eartune.server.hearing import Hearing
    from eartune.server.running import Server

    own, channel = ServeOptions.from_keywords(keywords), channel_choice(keywords.get("channel"))
    loaded = load_model(model, LoadOptions.from_keywords(keywords, is_reused=True))
    predictor = loaded._predictor
    options = decode_options(keywords, predictor, "serve")
    options.require_applicable(predictor.traits, "serve")
    options = with_window(predictor, [None], options)
    # A first prediction shows now whether the model and options can work.
    if predictor.traits.hears:
        list(transcripts_of(predictor, recordings_of(FOLDER / "clips" / "test-000.opus", None), options))
    elif channel is not None:
        raise OptionError("--channel does not apply to a text classifier. It is for speech models.")
    else:
        loaded.classify(TEXTS[0], **options.given())
    # Clients need not learn where the server keeps its files.
    name = folder.resolve().name if is_folder(folder := expanded(loaded._name)) else loaded._name
    return Server(name, SharedModel(predictor, options), Hearing(options, channel, own.max_seconds), own, key)
