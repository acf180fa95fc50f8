"""A BERT-like encoder in 8-bit integers, run on a CPU by ONNX Runtime.

The graphs are written straight from the weights, which needs no torch and no export. Weights have a
scale for each output, and activations one for each token, so that a sentence's result does not
depend on what shares its batch.
"""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Any

import numpy as np

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # it is on by default, and read on import

import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from spanlab.machine import threads
from spanlab.taggers.architectures import FAMILIES, current_name, upper_half
from spanlab.text.batches import Array, by_token_budget, in_order
from spanlab.text.framing import Framing

onnxruntime.disable_telemetry_events()

_BATCH_TOKENS = 384
_CONTRIB = "com.microsoft"
Tensors = Mapping[str, Array]


class _Graph:
    """Each method adds nodes, and returns the name of their output."""

    def __init__(self) -> None:
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def op(self, kind: str, *inputs: str | Array, **attributes: Any) -> str:
        names = [name if isinstance(name, str) else self._constant(name) for name in inputs]
        self._nodes.append(helper.make_node(kind, names, [f"n{len(self._nodes)}"], **attributes))
        return f"n{len(self._nodes) - 1}"

    def _constant(self, value: Array) -> str:
        self._constants.append(numpy_helper.from_array(value, f"c{len(self._constants)}"))
        return f"c{len(self._constants) - 1}"

    def products(self, x: str, weights: Sequence[Array], zero: int = 128) -> list[str]:
        """`x @ weight.T` for each weight. Of the 255 steps of `x`, `zero` are below zero."""
        up, down = (self.op(end, x, axes=[1], keepdims=0) for end in ("ReduceMax", "ReduceMin"))
        up, down = self.op("Div", up, _floats(255 - zero)), self.op("Div", down, _floats(-zero))
        scale, point = self.op("Max", up, down, _floats(1e-12)), np.array([zero], np.uint8)
        points = self.op("Expand", point, self.op("Shape", scale))
        steps = self.op("QuantizeLinear", x, scale, points, axis=0)
        column, outputs = self.op("Unsqueeze", scale, np.array([1])), []
        for weight in weights:
            unit = np.maximum(np.abs(weight).max(axis=1), 1e-12) / _weight_steps()
            whole = np.rint(weight / unit[:, None]).astype(np.int8).T
            operands = (steps, whole, _floats(1), unit, point)
            product = self.op("MatMulIntegerToFloat", *operands, domain=_CONTRIB)
            outputs.append(self.op("Mul", product, column))
        return outputs

    def session(self, inputs: Mapping[str, int], outputs: Sequence[str]) -> Any:
        graph = helper.make_graph(
            self._nodes,
            "spanlab",
            [helper.make_tensor_value_info(name, kind, None) for name, kind in inputs.items()],
            [helper.make_empty_tensor_value_info(name) for name in outputs],
            self._constants,
        )
        versions = [helper.make_opsetid("", 17), helper.make_opsetid(_CONTRIB, 1)]
        model = helper.make_model(graph, ir_version=8, opset_imports=versions)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # batches run side by side instead, and never wait
        options.enable_mem_pattern = False  # it would keep a plan for every shape
        return onnxruntime.InferenceSession(
            model.SerializeToString(),
            options,
            providers=["CPUExecutionProvider"],
            disabled_optimizers=["SkipLayerNormFusion"],  # slower than its two parts
        )


def _floats(value: float) -> Array:
    return np.array([value], np.float32)


@cache
def _weight_steps() -> int:
    """Without VNNI, x86 adds pairs of products in 16 bits, which only 7-bit weights cannot fill."""
    graph, size = _Graph(), 64
    product = graph.op("MatMulInteger", "x", np.full((size, size), 127, np.int8))
    session = graph.session({"x": TensorProto.UINT8}, [product])
    (found,) = session.run(None, {"x": np.full((size, size), 255, np.uint8)})
    return 127 if (found == size * 255 * 127).all() else 63


class Int8Layers:
    """`infer` gives each piece's mean state in the upper half of the layers."""

    def __init__(self, config: Mapping[str, Any], tensors: Tensors, framing: Framing) -> None:
        tensors = {current_name(name): value for name, value in tensors.items()}
        self._prefix, self._names = FAMILIES[config["model_type"]]
        self._heads = config.get("num_attention_heads") or config["n_heads"]
        self._epsilon = config.get("layer_norm_eps", 1e-12)
        self._framing = framing

        embeddings = f"{self._prefix}.embeddings"
        self._words = tensors[f"{embeddings}.word_embeddings.weight"]
        first = config["pad_token_id"] + 1 if self._prefix == "roberta" else 0
        self._places = tensors[f"{embeddings}.position_embeddings.weight"][first:]
        if (types := tensors.get(f"{embeddings}.token_type_embeddings.weight")) is not None:
            self._places = self._places + types[0]
        self._count = config.get("num_hidden_layers") or config["n_layers"]
        with ThreadPoolExecutor(threads()) as pool:
            self._layers = list(pool.map(partial(self._layer, tensors), range(self._count)))

    def _layer(self, tensors: Tensors, index: int) -> Any:
        """A session from `x` to the `_outputs`."""
        graph, names, x = _Graph(), self._names, "x"
        own, pair = f"{self._prefix}.{names.layer}.{index}", partial(_pair, tensors)

        def norm(x: str, name: str) -> str:
            return graph.op("LayerNormalization", x, *pair(name), epsilon=self._epsilon)

        def linear(x: str, name: str, zero: int = 128, finish: str = "Add", **options: str) -> str:
            weight, bias = pair(f"{own}.{name}")
            return graph.op(finish, *graph.products(x, [weight], zero), bias, **options)

        if index == 0:
            x = norm(x, f"{self._prefix}.embeddings.LayerNorm")
        weights, biases = zip(*(pair(f"{own}.{n}") for n in names.query_key_value), strict=True)
        parts = [graph.op("Reshape", part, "shape") for part in graph.products(x, weights)]
        inputs: list[str | Array] = [*parts, np.concatenate(biases), "lengths"]
        y = graph.op("MultiHeadAttention", *inputs, num_heads=self._heads, domain=_CONTRIB)
        y = linear(graph.op("Flatten", y, axis=2), names.attended)
        x = norm(graph.op("Add", x, y), f"{own}.{names.first_norm}")
        y = linear(x, names.widen, finish="BiasGelu", domain=_CONTRIB)
        y = linear(y, names.narrow, zero=16)  # GELU is never below -0.17
        x = norm(graph.op("Add", x, y), f"{own}.{names.second_norm}")
        kinds = {"x": TensorProto.FLOAT, "shape": TensorProto.INT64, "lengths": TensorProto.INT32}
        return graph.session(kinds, self._outputs(graph, tensors, x, index + 1))

    def _outputs(self, graph: _Graph, tensors: Tensors, x: str, depth: int) -> list[str]:
        return [x]

    def infer(self, sequences: Sequence[Array]) -> list[Array]:
        def rows(batch: list[int]) -> list[Array]:
            ids, attended, of_text = self._framing.frame([sequences[i] for i in batch])
            x = self._words[ids] + self._places[: ids.shape[1]]
            found = self._batch(x, attended.sum(axis=1, dtype=np.int32), of_text)
            return [own[kept] for own, kept in zip(found, of_text, strict=True)]

        batches = by_token_budget([len(s) + len(self._framing) for s in sequences], _BATCH_TOKENS)
        with ThreadPoolExecutor(threads()) as pool:
            return in_order(batches, list(pool.map(rows, batches)))

    def _batch(self, x: Array, lengths: Array, of_text: Array) -> Array:
        states = [x]
        for layer in self._layers:
            states.append(_through(layer, states[-1], lengths)[0])
        return np.asarray(np.mean(upper_half(states), axis=0))


class Int8Encoder(Int8Layers):
    """`infer` gives each piece's tag probabilities; a window that takes an exit is all outside."""

    def __init__(
        self, config: Mapping[str, Any], tensors: Tensors, exits: Tensors, framing: Framing
    ) -> None:
        self._exits, self._tags = exits, len(tensors["classifier.bias"])
        super().__init__(config, tensors, framing)

    def _outputs(self, graph: _Graph, tensors: Tensors, x: str, depth: int) -> list[str]:
        """After the last layer, the tags; before an exit, whether each piece keeps going."""
        if depth == self._count:
            logits = graph.op("Gemm", x, *_pair(tensors, "classifier"), transB=1)
            return [graph.op("Softmax", logits)]
        if f"{depth}.threshold" not in self._exits:
            return [x]
        y = graph.op("Relu", graph.op("Gemm", x, *_pair(self._exits, f"{depth}.0"), transB=1))
        y = graph.op("Gemm", y, *_pair(self._exits, f"{depth}.2"), transB=1)
        return [x, graph.op("Greater", y, self._exits[f"{depth}.threshold"])]

    def _batch(self, x: Array, lengths: Array, of_text: Array) -> Array:
        going = np.arange(len(x))
        probabilities = np.zeros((*of_text.shape, self._tags), np.float32)
        probabilities[..., 0] = 1
        for layer in self._layers:
            x, *verdict = _through(layer, x, lengths[going])
            if verdict:
                stays = (verdict[0][..., 0] & of_text[going]).any(axis=1)
                x, going = x[stays], going[stays]
                if not len(going):
                    break
        else:
            probabilities[going] = x
        return probabilities


def _pair(tensors: Tensors, name: str) -> tuple[Array, Array]:
    return tensors[f"{name}.weight"], tensors[f"{name}.bias"]


def _through(layer: Any, x: Array, lengths: Array) -> list[Array]:
    feed = {"x": x.reshape(-1, x.shape[2]), "shape": np.array(x.shape), "lengths": lengths}
    return [output.reshape(*x.shape[:2], -1) for output in layer.run(None, feed)]
