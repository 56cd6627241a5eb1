"""Fetching a file of weights from Hugging Face, once. Nothing is sent but the file's address."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

FILE = "model.safetensors"
PATIENCE = 4  # seconds for a first answer
HEADERS = {"user-agent": "chainrule"}  # in place of a list of what is installed


class NotDownloaded(OSError):
    """The weights are not in the cache, and could not be fetched."""


@dataclass(frozen=True)
class Release:
    repository: str
    revision: str
    megabytes: int
    licence: str

    def cached(self) -> str | None:
        found = _hub().try_to_load_from_cache(self.repository, FILE, revision=self.revision)
        return found if isinstance(found, str) else None

    def path(self, say: Callable[[str], None]) -> str:
        return self.cached() or self._download(say)

    def _download(self, say: Callable[[str], None]) -> str:
        hub, anonymous = _hub(), {"token": False, "headers": HEADERS}
        address = hub.hf_hub_url(self.repository, FILE, revision=self.revision)
        # The environment's setting comes too late if the user's program has imported the library.
        before = hub.constants.HF_HUB_DISABLE_TELEMETRY
        hub.constants.HF_HUB_DISABLE_TELEMETRY = True
        try:
            # Asked first, since with no network the download would go on trying for a long time.
            hub.get_hf_file_metadata(address, timeout=PATIENCE, **anonymous)
            say(
                f"Downloading {self.repository} from Hugging Face ({self.megabytes} MB, "
                f"{self.licence}), once, to {hub.constants.HF_HUB_CACHE}. Nothing is uploaded."
            )
            return str(
                hub.hf_hub_download(self.repository, FILE, revision=self.revision, **anonymous)
            )
        except Exception as error:  # their types are those of whichever HTTP client the hub uses
            cause = getattr(error, "strerror", None) or type(error).__name__
            raise NotDownloaded(
                f"{self.repository} could not be downloaded from Hugging Face ({cause})"
            ) from error
        finally:
            hub.constants.HF_HUB_DISABLE_TELEMETRY = before


def _hub() -> Any:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # read when it is imported
    import huggingface_hub

    return huggingface_hub
