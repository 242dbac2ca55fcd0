"""The sizes of the prompts that `generate` is given, without a wait for their device."""

from collections.abc import Mapping
from typing import Any

import torch


class HostCopy:
    """A tensor's values on their way to the host, behind the work that its stream already has."""

    def __init__(self, tensor: Any) -> None:
        self._copy = tensor.to("cpu", non_blocking=True)
        self._event = None
        if tensor.device.type != "cpu":
            self._event = torch.Event(tensor.device)
            self._event.record(torch.accelerator.current_stream(tensor.device))

    def has_arrived(self) -> bool:
        return self._event is None or bool(self._event.query())

    def values(self) -> Any:
        """Waits if they have not arrived."""
        if self._event is not None and not self.has_arrived():
            self._event.synchronize()
        return self._copy.tolist()


class Prompts:
    """From the arguments of `generate`. What is wrong with those is for `generate` to refuse."""

    def __init__(self, model: Any, given: Mapping[str, Any]) -> None:
        self._pad, self._pad_has_other_uses = _padding(model, given)
        ids = _first(given, "inputs_embeds", "input_ids", "inputs")
        if not _holds_tokens(ids) and ids is not given.get("inputs_embeds"):
            ids = None  # An image or a sound.
        mask = given.get("attention_mask")
        cache = _first(given, "cache", "past_key_values", "cache_params")
        cached = cache.get_seq_length() if hasattr(cache, "get_seq_length") else 0

        if not model.config.is_encoder_decoder:
            parts = [self._count(ids, mask, cached, is_in_cache=True)]
        else:
            prefix = given.get("decoder_input_ids")
            prefix_mask = given.get("decoder_attention_mask")
            parts = [
                self._count(prefix, prefix_mask, cached, is_in_cache=True, may_be_padded=False)
            ]
            if model.main_input_name == "input_ids":
                encoded = given.get("encoder_outputs")
                if isinstance(encoded, Mapping):
                    encoded = encoded.get("last_hidden_state")
                elif isinstance(encoded, tuple):
                    encoded = encoded[0]
                is_encoded = torch.is_tensor(encoded)
                ids = encoded if ids is None else ids
                parts.append(self._count(ids, mask, 2**31 if is_encoded else 0, is_in_cache=False))
        self._parts = [each for each in parts if each is not None]

    def sizes(self, uses_cache: bool) -> list[tuple[int, int]]:
        """Each prompt's tokens, and how many of them were cached. Empty if none was given."""
        parts = [
            [
                (tokens, cached if uses_cache or not is_in_cache else 0)
                for tokens, cached in copy.values()
            ]
            for copy, is_in_cache in self._parts
        ]
        return [
            (sum(tokens for tokens, _ in row), sum(cached for _, cached in row))
            for row in zip(*parts, strict=False)
        ]

    def _count(
        self, ids: Any, mask: Any, cached: Any, is_in_cache: bool, may_be_padded: bool = True
    ) -> tuple[HostCopy, bool] | None:
        if not torch.is_tensor(ids) or ids.ndim < 2:
            return None
        if torch.is_tensor(mask) and mask.ndim == 2:
            is_token = mask != 0
        elif may_be_padded and _holds_tokens(ids) and self._pad is not None and ids.numel():
            is_token = self._without_padding(ids)
        else:
            is_token = torch.ones(ids.shape[:2], dtype=torch.bool)
        if torch.is_tensor(cached):  # As a static cache keeps it.
            is_token = is_token.to(cached.device, non_blocking=cached.device.type != "cpu")
        is_cached = torch.arange(is_token.shape[1], device=is_token.device) < cached
        sizes = torch.stack([is_token.sum(1), (is_token & is_cached).sum(1)], dim=1)
        return HostCopy(sizes), is_in_cache

    def _without_padding(self, ids: Any) -> Any:
        is_text = ids != self._pad
        before = is_text.cumsum(1) == 0
        after = is_text.flip(1).cumsum(1).flip(1) == 0
        if self._pad_has_other_uses:
            # The longest row has no padding, so what all rows have there begins or ends a text.
            before &= before.flip(1).cumsum(1).flip(1) > before.sum(1).min()
            after &= after.cumsum(1) > after.sum(1).min()
        return ~(before | after)


def _first(given: Mapping[str, Any], *names: str) -> Any:
    return next((given[name] for name in names if given.get(name) is not None), None)


def _holds_tokens(ids: Any) -> bool:
    return bool(torch.is_tensor(ids) and ids.ndim == 2 and not ids.is_floating_point())


def _padding(model: Any, given: Mapping[str, Any]) -> tuple[int | None, bool]:
    """The padding token, and whether it also begins or ends a text."""

    def setting(name: str) -> list[int]:
        configs = (given.get("generation_config"), model.generation_config)
        values = (given.get(name), *(getattr(each, name, None) for each in configs))
        value: Any = next((each for each in values if each is not None), [])
        value = value.tolist() if hasattr(value, "tolist") else value
        values = tuple(value) if isinstance(value, list | tuple) else (value,)
        return [each for each in values if isinstance(each, int)]

    ends = setting("eos_token_id")
    pad = next(iter(setting("pad_token_id") + ends), None)
    return pad, pad in ends + setting("bos_token_id")
