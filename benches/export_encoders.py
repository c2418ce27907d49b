"""export_encoders.py FOLDER: DINOv2-small, MiniLM and Whisper-tiny's encoder, as litert-torch exports them."""

import sys

import litert_torch
import torch
from transformers import AutoModel


class FirstOutput(torch.nn.Module):  # type: ignore[misc]
    """Returns one tensor instead of a `transformers` output object."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, **inputs: torch.Tensor) -> torch.Tensor:
        return self.model(**inputs)[0]


def export(name: str, model: torch.nn.Module, **inputs: torch.Tensor) -> None:
    converted = litert_torch.convert(FirstOutput(model).eval(), sample_kwargs=inputs)
    converted.export(f"{sys.argv[1]}/{name}.tflite")


tokens = torch.ones(1, 128, dtype=torch.int32)
minilm = AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
export("minilm", minilm, input_ids=tokens, attention_mask=tokens.clone())
dinov2 = AutoModel.from_pretrained("facebook/dinov2-small")
export("dinov2-small", dinov2, pixel_values=torch.zeros(1, 3, 224, 224))
whisper = AutoModel.from_pretrained("openai/whisper-tiny")
export("whisper-tiny-encoder", whisper.encoder, input_features=torch.zeros(1, 80, 3000))
