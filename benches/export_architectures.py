"""export_architectures.py FOLDER: small exports of real architectures, for first_try.py.

Each is shrunk, gets seeded random weights, and is written as NAME.tflite, NAME_dynamic_int8.tflite
and NAME_weights_int8.tflite. Files that exist are kept, so an interrupted run can be resumed. It
needs the Python packages that make-real-models installs.

The list is a sample of what runs on phones. It was not chosen by what `bench fix` can cure. Once a
rule is written for one of these models, that model no longer measures a first try.
"""

import argparse
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import litert_torch
import timm
import torch
import transformers
from ai_edge_quantizer import quantizer, recipe
from timm.models._efficientnet_builder import decode_arch_def
from torchvision.models import ShuffleNetV2

MAX_BYTES = 1_500_000
VOCABULARY = 256
TOKENS = 16
RECIPES = {"dynamic_int8": recipe.dynamic_wi8_afp32, "weights_int8": recipe.weight_only_wi8_afp32}

ENCODER = {
    "hidden_size": 64,
    "num_hidden_layers": 1,
    "num_attention_heads": 4,
    "intermediate_size": 128,
}
VIT = dict(ENCODER, image_size=32, patch_size=8)
TEXT = dict(ENCODER, vocab_size=VOCABULARY, max_position_embeddings=64)
DECODER = dict(TEXT, use_cache=False)
PYRAMID = {
    "num_encoder_blocks": 2,
    "depths": [1, 1],
    "hidden_sizes": [16, 32],
    "num_attention_heads": [1, 2],
    "sr_ratios": [4, 2],
    "patch_sizes": [7, 3],
    "strides": [4, 2],
    "mlp_ratios": [4, 4],
}
WAVEFORM = dict(
    ENCODER,
    conv_dim=[32, 32],
    conv_kernel=[10, 3],
    conv_stride=[5, 2],
    num_conv_pos_embeddings=16,
    num_conv_pos_embedding_groups=4,
)

Inputs = dict[str, torch.Tensor]


@dataclass
class Architecture:
    build: Callable[[], torch.nn.Module]
    inputs: Inputs
    # The fields of a `transformers` output object to export. By default, its first.
    outputs: tuple[str, ...] = ()


class NamedPorts(torch.nn.Module):  # type: ignore[misc]
    """Takes its inputs by name and returns only tensors, whichever library made the model."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.model = architecture.build()
        self.outputs = architecture.outputs

    def forward(self, **inputs: torch.Tensor) -> Any:
        if not isinstance(self.model, transformers.PreTrainedModel):
            return self.model(*inputs.values())
        result = self.model(**inputs)
        if isinstance(result, torch.Tensor):
            return result
        if self.outputs:
            return {name: result[name] for name in self.outputs}
        return result[0]


def from_transformers(class_name: str, **settings: Any) -> Callable[[], torch.nn.Module]:
    def build() -> torch.nn.Module:
        model_class = getattr(transformers, class_name)
        return model_class(model_class.config_class(**settings))

    return build


def from_timm(name: str, **settings: Any) -> Callable[[], torch.nn.Module]:
    return lambda: timm.create_model(name, num_classes=10, **settings)


def from_timm_blocks(
    model_class: Any, blocks: list[str], **settings: Any
) -> Callable[[], torch.nn.Module]:
    """timm's MobileNets and EfficientNets can only be shortened by listing their blocks."""
    stages = decode_arch_def([[block] for block in blocks])
    return lambda: model_class(stages, num_classes=10, stem_size=16, num_features=64, **settings)


def image(side: int) -> Inputs:
    return {"pixel_values": torch.randn(1, 3, side, side)}


def token_ids() -> torch.Tensor:
    return torch.randint(4, VOCABULARY, (1, TOKENS), dtype=torch.int32)


def text() -> Inputs:
    return {"input_ids": token_ids(), "attention_mask": torch.ones(1, TOKENS, dtype=torch.int32)}


def classifiers() -> dict[str, Architecture]:
    v3_blocks = ["ds_r1_k3_s2_e1_c16_se0.25_nre", "ir_r2_k5_s2_e4_c24_se0.25"]
    v4_blocks = ["er_r1_k3_s2_e4_c24", "uir_r1_a3_k5_s2_e4_c32", "uir_r1_a3_k0_s1_e2_c32"]
    efficient_blocks = [
        "cn_r1_k3_s1_e1_c16_skip",
        "er_r1_k3_s2_e4_c24",
        "ir_r2_k3_s2_e4_c32_se0.25",
    ]
    ghost_stages = [[[3, 16, 16, 0, 1]], [[5, 48, 24, 0.25, 2]]]
    models = {
        "mobilenet_v3": from_timm_blocks(
            timm.models.MobileNetV3, v3_blocks, act_layer=torch.nn.Hardswish
        ),
        "mobilenet_v4": from_timm_blocks(
            timm.models.MobileNetV3, v4_blocks, head_norm=True, head_bias=False
        ),
        "efficientnet_v2": from_timm_blocks(
            timm.models.EfficientNet, efficient_blocks, act_layer=torch.nn.SiLU, pad_type="same"
        ),
        "ghostnet": lambda: timm.models.GhostNet(ghost_stages, num_classes=10),
        "shufflenet_v2": lambda: ShuffleNetV2([2, 1, 1], [8, 16, 32, 64, 64], num_classes=10),
        "convnext_v2": from_transformers(
            "ConvNextV2ForImageClassification", num_stages=2, depths=[1, 1], hidden_sizes=[16, 32]
        ),
        "regnet_y": from_transformers(
            "RegNetForImageClassification", depths=[1, 1], hidden_sizes=[24, 48], groups_width=8
        ),
        "repvit": from_timm("repvit_m0_9", embed_dim=(16, 32), depth=(1, 1)),
        "edgenext": from_timm("edgenext_xx_small", dims=(16, 16, 32, 48), depths=(1, 1, 0, 0)),
        "poolformer": lambda: timm.models.MetaFormer(
            dims=[16, 32],
            depths=[1, 1],
            num_classes=10,
            use_mlp_head=False,
            norm_layers=timm.layers.GroupNorm1,
            mlp_act=torch.nn.GELU,
            mlp_bias=True,
        ),
        "swiftformer": from_transformers(
            "SwiftFormerForImageClassification",
            depths=[2, 1],
            embed_dims=[16, 32],
            downsamples=[True, True],
        ),
        "deit": from_transformers(
            "DeiTForImageClassificationWithTeacher", **VIT | {"image_size": 64}
        ),
        "eva02": from_timm(
            "eva02_tiny_patch14_224", img_size=64, patch_size=16, embed_dim=48, depth=1
        ),
    }
    return {name: Architecture(build, image(64)) for name, build in models.items()}


def dense_vision() -> dict[str, Architecture]:
    """Segmentation, detection, pose and depth."""
    segformer = from_transformers(
        "SegformerForSemanticSegmentation", **PYRAMID, decoder_hidden_size=32, num_labels=8
    )
    upernet = from_transformers(
        "UperNetForSemanticSegmentation",
        backbone_config=transformers.ConvNextConfig(
            num_stages=2, depths=[1, 1], hidden_sizes=[16, 32], out_indices=[1, 2]
        ),
        hidden_size=16,
        use_auxiliary_head=False,
        num_labels=8,
    )
    yolos = from_transformers(
        "YolosForObjectDetection",
        **VIT | {"image_size": [48, 48], "num_hidden_layers": 2},
        num_detection_tokens=10,
        num_labels=8,
    )
    owlvit = from_transformers(
        "OwlViTForObjectDetection", text_config=TEXT, vision_config=VIT, projection_dim=64
    )
    vitpose = from_transformers(
        "VitPoseForPoseEstimation",
        backbone_config=transformers.VitPoseBackboneConfig(
            hidden_size=64,
            num_hidden_layers=1,
            num_attention_heads=4,
            image_size=[64, 48],
            out_indices=[1],
        ),
        num_labels=17,
    )
    glpn = from_transformers("GLPNForDepthEstimation", **PYRAMID, decoder_hidden_size=16)
    dpt = from_transformers(
        "DPTForDepthEstimation",
        **VIT | {"num_hidden_layers": 2},
        backbone_out_indices=[0, 1],
        neck_hidden_sizes=[16, 32],
        reassemble_factors=[2, 1],
        fusion_hidden_size=16,
    )
    return {
        "segformer": Architecture(segformer, image(64)),
        "upernet": Architecture(upernet, image(48)),
        "yolos": Architecture(yolos, image(48), ("logits", "pred_boxes")),
        "owlvit": Architecture(owlvit, image(32) | text(), ("logits", "pred_boxes")),
        "vitpose": Architecture(vitpose, {"pixel_values": torch.randn(1, 3, 64, 48)}),
        "glpn": Architecture(glpn, image(64)),
        "dpt": Architecture(dpt, image(32)),
    }


def language() -> dict[str, Architecture]:
    special_tokens = {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
    models = {
        "distilbert": from_transformers(
            "DistilBertForSequenceClassification", **TEXT, hidden_dim=128
        ),
        "albert": from_transformers("AlbertModel", **TEXT, embedding_size=32),
        "mobilebert": from_transformers(
            "MobileBertForQuestionAnswering",
            **TEXT,
            embedding_size=32,
            intra_bottleneck_size=32,
            num_feedforward_networks=2,
        ),
        "modernbert": from_transformers(
            "ModernBertModel",
            **TEXT | {"num_hidden_layers": 2},
            **special_tokens,
            local_attention=8,
        ),
        "mpnet": from_transformers("MPNetModel", **TEXT),
        "phi": from_transformers("PhiForCausalLM", **DECODER),
        "opt": from_transformers("OPTForCausalLM", **DECODER, ffn_dim=128),
        "gpt_neox": from_transformers("GPTNeoXForCausalLM", **DECODER),
        "bloom": from_transformers("BloomForCausalLM", **DECODER),
    }
    return {name: Architecture(build, text()) for name, build in models.items()}


def audio() -> dict[str, Architecture]:
    wav2vec2 = from_transformers("Wav2Vec2ForCTC", **WAVEFORM)
    conformer = from_transformers("Wav2Vec2ConformerForCTC", **WAVEFORM, vocab_size=32)
    spectrogram_transformer = from_transformers(
        "ASTForAudioClassification", **ENCODER, num_mel_bins=36, max_length=56, num_labels=10
    )
    hifigan = from_transformers(
        "SpeechT5HifiGan",
        upsample_initial_channel=32,
        upsample_rates=[4, 4],
        upsample_kernel_sizes=[8, 8],
        resblock_kernel_sizes=[3],
        resblock_dilation_sizes=[[1, 3]],
    )
    return {
        "wav2vec2": Architecture(wav2vec2, {"input_values": torch.randn(1, 400)}),
        "conformer": Architecture(conformer, {"input_values": torch.randn(1, 400)}),
        "ast": Architecture(spectrogram_transformer, {"input_values": torch.randn(1, 56, 36)}),
        "hifigan": Architecture(hifigan, {"spectrogram": torch.randn(1, 16, 80)}),
    }


def randomize(model: torch.nn.Module) -> None:
    """The libraries start biases and layer scales at or near zero, which would hide a wrong node."""
    for name, parameter in model.named_parameters():
        if parameter.dim() > 1:
            parameter.data.normal_(std=parameter[0].numel() ** -0.5)
        elif name.endswith("bias"):
            parameter.data.normal_(std=0.1)
        else:
            parameter.data.uniform_(0.5, 1.5)
    for name, buffer in model.named_buffers():
        if name.endswith("running_mean"):
            buffer.normal_(std=0.1)
        elif name.endswith("running_var"):
            buffer.uniform_(0.5, 1.5)


def write_whole(path: Path, content: bytes) -> None:
    """An interrupted run must not leave half a file that the next run keeps."""
    if len(content) > MAX_BYTES:
        raise ValueError(f"{path.name} would have {len(content)} bytes")
    partial = path.with_suffix(".partial")
    partial.write_bytes(content)
    partial.rename(path)


def export(name: str, architecture: Architecture, folder: Path) -> None:
    float_path = folder / f"{name}.tflite"
    if not float_path.exists():
        torch.manual_seed(0)
        model = NamedPorts(architecture).eval()
        randomize(model)
        converted = litert_torch.convert(model, sample_kwargs=architecture.inputs)
        write_whole(float_path, converted.model_content())
    for variant, make_recipe in RECIPES.items():
        path = folder / f"{name}_{variant}.tflite"
        if not path.exists():
            result = quantizer.Quantizer(str(float_path), make_recipe()).quantize()
            write_whole(path, bytes(result.quantized_model))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    torch.manual_seed(0)
    failures = 0
    for name, architecture in (classifiers() | dense_vision() | language() | audio()).items():
        try:
            export(name, architecture, folder)
            print(f"{name}: exported", flush=True)
        except Exception as error:  # noqa: BLE001 (the converter raises every kind)
            failures += 1
            print(f"{name}: failed: {type(error).__name__}: {str(error)[:400]}", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
