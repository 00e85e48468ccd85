"""A model's configuration from the Hugging Face hub. Its weights and code are never fetched."""

import re
from pathlib import Path

from trinity_sim.errors import ModelError

_REPOSITORY = re.compile(r"(\w[\w.-]{0,95}/)?\w[\w.-]{0,95}", re.ASCII)


def fetch_configuration(place: str) -> Path:
    """The cached config.json of hf:OWNER/NAME. The client's own settings and token apply."""
    repository = place.partition(":")[2]
    if not _REPOSITORY.fullmatch(repository):
        raise ModelError(f'"{place}" is not the name of a model. Write hf:OWNER/NAME.')
    import huggingface_hub
    from huggingface_hub import errors

    try:
        return Path(huggingface_hub.hf_hub_download(repository, "config.json"))
    except errors.GatedRepoError:
        cause = 'the model is gated. Accept its terms on the hub, and run "hf auth login"'
    except errors.RepositoryNotFoundError:
        cause = "the hub has no such model, or it is private. Check the name"
    except errors.LocalEntryNotFoundError:
        cause = "the hub cannot be reached, or refuses it. Check the name and the connection"
    except errors.EntryNotFoundError:
        cause = "the model has no config.json. Name the model that it was converted from"
    except Exception as error:  # Each release of the client has another HTTP library.
        cause = f"the hub's client failed ({type(error).__name__}). Check the name and try again"
    raise ModelError(f"{place}: {cause}, or give a copy of its config.json.")
