"""A small BERT on ONNX Runtime, which runs off the event loop."""

import asyncio
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer, Truncation

from tenderhall_base.errors import Unavailable
from tenderhall_base.text import headline
from tenderhall_memory_core.models import downloads

Vector = NDArray[np.float32]
Input = str | tuple[str, str]

_LANES = min(4, len(os.sched_getaffinity(0)))


class Transformer:
    """Each text runs alone: in an 8-bit model, the others in a batch would change its result."""

    def __init__(self, cache: Path, model: str, max_tokens: int) -> None:
        folder = downloads.fetch(cache, model)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        try:
            self._session = onnxruntime.InferenceSession(
                folder / downloads.ONNX_FILE, options, ["CPUExecutionProvider"]
            )
            tokenizer = Tokenizer.from_file(str(folder / downloads.TOKENIZER_FILE))
        except Exception as error:  # neither library's errors share a base class
            raise Unavailable(f"{folder} is damaged ({headline(str(error), 200)}); delete it") from error
        tokenizer.truncation, tokenizer.padding = Truncation(max_length=max_tokens), None
        self._tokenizer = tokenizer.compile()
        self._integer = np.int32 if "int32" in self._session.get_inputs()[0].type else np.int64

    async def means(self, inputs: Sequence[Input]) -> list[Vector]:
        """Returns each input's output, averaged over its tokens."""
        count = min(_LANES, len(inputs))
        lanes = await asyncio.gather(*(asyncio.to_thread(self._run, inputs[lane::count]) for lane in range(count)))
        return [lanes[index % count][index // count] for index in range(len(inputs))]

    def _run(self, inputs: Sequence[Input]) -> list[Vector]:
        outputs = []
        for each in inputs:
            coded = self._tokenizer.encode(each)
            feed = {"input_ids": coded.ids, "token_type_ids": coded.type_ids, "attention_mask": coded.attention_mask}
            output = self._session.run(None, {name: np.array([ids], self._integer) for name, ids in feed.items()})
            outputs.append(output[0][0].mean(axis=0))
        return outputs
