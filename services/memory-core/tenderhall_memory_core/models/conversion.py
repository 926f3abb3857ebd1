"""A converter from a BERT cross-encoder's safetensors to an 8-bit ONNX model. The usual exporters need PyTorch."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.quantization import QuantType, quantize_dynamic
from safetensors.numpy import load_file

_FUSED = "com.microsoft"  # ONNX Runtime's own transformer operators
_INPUTS = ("input_ids", "token_type_ids", "attention_mask")


class _Graph:
    def __init__(self, weights: dict[str, NDArray[Any]]) -> None:
        self.weights = {name.removeprefix("bert."): array for name, array in weights.items()}
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def constant(self, array: NDArray[Any]) -> str:
        self.constants.append(numpy_helper.from_array(np.ascontiguousarray(array), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def weight(self, name: str) -> str:
        return self.constant(self.weights[name])

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(operator, inputs, [f"n{len(self.nodes)}"], **attributes))
        return str(self.nodes[-1].output[0])

    def times(self, x: str, layer: str) -> str:
        return self.add("MatMul", x, self.constant(self.weights[f"{layer}.weight"].T))

    def dense(self, x: str, layer: str) -> str:
        return self.add("Add", self.times(x, layer), self.weight(f"{layer}.bias"))

    def residual(self, x: str, skip: str, block: str, epsilon: float) -> str:
        rest = [self.weight(f"{block}.{name}") for name in ("LayerNorm.weight", "LayerNorm.bias", "dense.bias")]
        product = self.times(x, f"{block}.dense")
        return self.add("SkipLayerNormalization", product, skip, *rest, domain=_FUSED, epsilon=epsilon)


def _encode(graph: _Graph, config: dict[str, Any]) -> str:
    epsilon, x = config["layer_norm_eps"], "embedded"
    tables = [f"{kind}_embeddings.weight" for kind in ("word", "position", "token_type")]
    weights = [graph.weight(f"embeddings.{name}") for name in (*tables, "LayerNorm.weight", "LayerNorm.bias")]
    inputs = [*_INPUTS[:2], *weights, _INPUTS[2]]
    graph.nodes.append(helper.make_node("EmbedLayerNormalization", inputs, [x, "mask"], domain=_FUSED, epsilon=epsilon))
    for number in range(config["num_hidden_layers"]):
        layer = f"encoder.layer.{number}"
        heads = [f"{layer}.attention.self.{part}" for part in ("query", "key", "value")]
        matrix = graph.constant(np.concatenate([graph.weights[f"{head}.weight"].T for head in heads], axis=1))
        bias = graph.constant(np.concatenate([graph.weights[f"{head}.bias"] for head in heads]))
        seen = graph.add("Attention", x, matrix, bias, "mask", domain=_FUSED, num_heads=config["num_attention_heads"])
        x = graph.residual(seen, x, f"{layer}.attention.output", epsilon)
        inner = f"{layer}.intermediate.dense"
        wide = graph.add("BiasGelu", graph.times(x, inner), graph.weight(f"{inner}.bias"), domain=_FUSED)
        x = graph.residual(wide, x, f"{layer}.output", epsilon)
    return x


def convert(folder: Path, target: Path) -> None:
    graph = _Graph(load_file(folder / "model.safetensors"))
    encoded = _encode(graph, json.loads((folder / "config.json").read_bytes()))
    first_token = graph.add("Gather", encoded, graph.constant(np.array([0])), axis=1)
    score = graph.dense(graph.add("Tanh", graph.dense(first_token, "pooler.dense")), "classifier")
    inputs = [helper.make_tensor_value_info(name, TensorProto.INT32, ["texts", "tokens"]) for name in _INPUTS]
    output = helper.make_tensor_value_info(score, TensorProto.FLOAT, None)
    model = helper.make_model(
        helper.make_graph(graph.nodes, "cross-encoder", inputs, [output], graph.constants),
        ir_version=9,
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)],
    )
    onnx.helper.set_model_props(model, {"onnx.quant.pre_process": "onnxruntime.quant"})  # It is fused already.
    target.parent.mkdir(exist_ok=True)
    draft = target.with_suffix(".draft")
    quantize_dynamic(
        model,
        draft,
        op_types_to_quantize=["MatMul", "Attention"],
        weight_type=QuantType.QInt8,
        per_channel=True,
        reduce_range=True,  # Otherwise sums overflow on processors without VNNI.
        extra_options={"DefaultTensorType": TensorProto.FLOAT},
    )
    draft.replace(target)
